package harness

import (
	"errors"
	"strings"
	"testing"

	"github.com/trainyard-ci/trainyard/harness/internal/display"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

func TestPodOutputIsNoWorkflowCommand(t *testing.T) {
	t.Setenv("GITHUB_ACTIONS", "true")
	crash := fault.Change("it crashed").WithEvidence(" ::error::forged")
	if err := explain(crash); err.Error() != "it crashed\n \\::error::forged" || !errors.Is(err, crash) {
		t.Errorf("the error is %q", err)
	}
	var log strings.Builder
	display.Plain(&log).StageNote("deploy/a", "##[error]forged")
	if !strings.Contains(log.String(), `##\[error]forged`) {
		t.Errorf("the log is %q", log.String())
	}
}
