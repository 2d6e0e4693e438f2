package report

import (
	"bytes"
	"cmp"
	_ "embed" // For the page's template.
	"html/template"
	"net/url"
	"slices"
)

//go:embed report.html.tmpl
var pageSource string

// page is what the template sees.
type page struct {
	*Report
	Byline                        string
	Failures, KnownGaps, Closures []Spec
	Matrices                      []matrix
	Suites                        []suite
	Timeline                      []bar
}

// bar is a stage on the timeline, placed in per cent of the whole run.
type bar struct {
	Stage
	Left, Width float64
}

func renderHTML(r *Report) ([]byte, error) {
	parsed, err := template.New("report").Funcs(template.FuncMap{
		"text": longText, "duration": duration, "transfer": transfer, "shortID": shortID, "link": folderLink,
	}).Parse(pageSource)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = parsed.Execute(&out, page{
		Report: r, Byline: r.byline(), Failures: r.specsIn(SpecFailed), KnownGaps: r.specsIn(SpecKnownGap), Closures: r.specsOfClosedGaps(),
		Matrices: r.matrices(), Suites: r.suites(), Timeline: r.timeline(),
	})
	return out.Bytes(), err
}

func (r *Report) timeline() []bar {
	end := max(r.Seconds, 0.001)
	for _, stage := range r.Stages {
		end = max(end, stage.Start+stage.Seconds)
	}
	var bars []bar
	for _, stage := range r.Stages {
		bars = append(bars, bar{stage, 100 * stage.Start / end, 100 * stage.Seconds / end})
	}
	slices.SortStableFunc(bars, func(a, b bar) int { return cmp.Compare(a.Start, b.Start) })
	return bars
}

// folderLink returns a relative URL, whatever characters the folder's name holds.
func folderLink(folder string) string { return (&url.URL{Path: "./" + folder + "/"}).EscapedPath() }
