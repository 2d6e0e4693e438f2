package install

import (
	"errors"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestUnlistedLeftovers(t *testing.T) {
	before := inventory{"1": "Namespace default", "2": "ClusterRole replaced"}
	now := inventory{"1": "Namespace default", "3": "ClusterRole replaced", "4": "Lease ops/leader", "5": "Lease other/leader", "6": "Namespace ops"}
	got := unlisted(now.since(before), "Namespace ops\n  Lease ops/*\r\n\n")
	if diff := cmp.Diff([]string{"ClusterRole replaced", "Lease other/leader"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestWatchAddsUpOutages(t *testing.T) {
	w, refused := &watch{kind: "JobSet"}, errors.New("refused")
	for _, taken := range []struct {
		second int64
		err    error
	}{{0, nil}, {1, refused}, {4, refused}, {5, nil}, {6, refused}, {8, nil}} {
		w.samples = append(w.samples, sample{time.Unix(taken.second, 0), taken.err})
	}
	if got, want := w.String(), "JobSet webhooks were unavailable for 6.0 s (3 of 6 probes failed)."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestKnownRefusalsMatchOneCauseOnly(t *testing.T) {
	const (
		certificate = "conflict occurred while applying object kubeflow-system/jobset-webhook-server-cert /v1, Kind=Secret: Apply failed with 4 conflicts:\n- .data.ca.crt"
		replicas    = "conflict occurred while applying object kubeflow-system/jobset-controller apps/v1, Kind=Deployment: Apply failed with 1 conflict"
		selector    = ` is invalid: spec.selector: Invalid value: {}: field is immutable`
		foreign     = ` in namespace "" exists and cannot be imported into the current release: invalid ownership metadata; label validation error`
	)
	for refusal, want := range map[string]string{
		certificate:                     keepsCertificate,
		certificate + " && " + replicas: "",
		replicas + " && " + certificate: "",
		`CustomResourceDefinition "trainjobs.trainer.kubeflow.org"` + foreign: adoptsCRDs,
		`Deployment.apps "jobset-controller-manager"` + selector:              keepsSelector,
		`Deployment.apps "trainer"` + selector:                                "",
		`ClusterRole "trainer"` + foreign:                                     "",
	} {
		got := ""
		for _, known := range knownRefusals("v2.1.0") {
			if regexp.MustCompile(known.pattern).MatchString(refusal) {
				got += known.assertion
			}
		}
		if got != want {
			t.Errorf("%q counts as %q, want %q", refusal, got, want)
		}
	}
	if slices.ContainsFunc(knownRefusals("v2.2.0"), func(known knownRefusal) bool { return known.assertion == keepsSelector }) {
		t.Error("a change of JobSet's selector after 2.2 counts as known")
	}
}
