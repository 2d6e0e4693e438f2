package actions

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// summaryLimit is the size above which GitHub drops a step's whole summary.
const summaryLimit = 1 << 20

const summaryLeftOut = "A summary is left out here, to keep this step's under GitHub's limit of 1 MiB.\n"

// AddSummary adds Markdown to the step's summary, if it fits beside what is there.
func AddSummary(markdown string) error {
	file := os.Getenv("GITHUB_STEP_SUMMARY")
	room := summaryLimit
	if info, err := os.Stat(file); err == nil {
		room -= int(info.Size())
	}
	for _, text := range []string{markdown, summaryLeftOut} {
		// A blank line ends whatever block came before.
		if text = "\n\n" + text; len(text) <= room {
			return appendTo(file, text)
		}
	}
	return nil
}

// SetOutputs sets outputs of the step. A value may be any text.
func SetOutputs(outputs map[string]string) error {
	var text strings.Builder
	end := rand.Text()
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		fmt.Fprintf(&text, "%s<<%s\n%s\n%s\n", name, end, outputs[name], end)
	}
	return appendTo(os.Getenv("GITHUB_OUTPUT"), text.String())
}

func appendTo(file, text string) error {
	if file == "" || !Running() {
		return nil
	}
	opened, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = opened.WriteString(text)
	return errors.Join(err, opened.Close())
}
