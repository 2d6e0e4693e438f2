package report

import (
	"bytes"
	"encoding/xml"
	"os"
	"testing"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// FuzzReport checks that any report.json is either refused, or can be merged and shown.
func FuzzReport(f *testing.F) {
	frozen, err := os.ReadFile("testdata/v1.json")
	must(f, err)
	f.Add(frozen)
	for _, r := range []*Report{explained(), reportOf("<img>", 1), twoShards()[0].Report} {
		data, err := r.MarshalJSON()
		must(f, err)
		f.Add(data)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := parse("report.json", data)
		if err != nil {
			if fault.Explain(err).Blame != fault.BlameUsage {
				t.Errorf("%v does not blame the file", err)
			}
			return
		}
		for _, r := range []*Report{r, Merge([]Part{{Report: r}})} {
			again, err := renderJSON(r)
			must(t, err)
			_, err = parse("what was written", again)
			must(t, err)
			junit, err := renderJUnit(r)
			must(t, err)
			must(t, xml.Unmarshal(junit, new(junitSuite)))
			page, err := renderHTML(r, dir)
			must(t, err)
			if bytes.Contains(page, []byte("<img")) || len(r.Markdown()) >= 1<<20 {
				t.Errorf("the page has markup, or the summary is too long:\n%s", page)
			}
		}
	})
}
