package report

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
)

// storedCurve has null for a value that JSON cannot hold, such as the NaN of a loss that diverged.
type storedCurve struct {
	Name   string     `json:"name"`
	Values []*float64 `json:"values"`
}

// MarshalJSON writes null for a value that is not finite.
func (c Curve) MarshalJSON() ([]byte, error) {
	stored := storedCurve{c.Name, make([]*float64, len(c.Values))}
	for i, value := range c.Values {
		if isFinite(value) {
			stored.Values[i] = &c.Values[i]
		}
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads null as NaN.
func (c *Curve) UnmarshalJSON(data []byte) error {
	var stored storedCurve
	err := json.Unmarshal(data, &stored)
	*c = Curve{Name: stored.Name}
	for _, value := range stored.Values {
		if value == nil {
			value = new(math.NaN())
		}
		c.Values = append(c.Values, *value)
	}
	return err
}

func isFinite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

const (
	// chartSize is the width and the height of a chart's viewBox.
	chartSize = 1000
	// chartColumns bounds a line's points: each column keeps its lowest and highest.
	chartColumns = 250
	// lineStyles is how many the page's style sheet has.
	lineStyles = 4
)

// chart is the curves of one spec on common axes.
type chart struct {
	Title     string
	Low, High float64
	Steps     int
	Lines     []chartLine
}

type chartLine struct {
	Name, Summary string
	Style         int
	// Path and Dots are SVG path data. A dot is a value with no neighbour to join.
	Path, Dots string
}

// HasValues says that there is something to draw.
func (c chart) HasValues() bool { return c.Low <= c.High }

func newChart(spec Spec) chart {
	c := chart{Title: spec.Title(), Low: math.Inf(1), High: math.Inf(-1)}
	for _, curve := range spec.Curves {
		c.Steps = max(c.Steps, len(curve.Values))
		for _, value := range curve.Values {
			if isFinite(value) {
				c.Low, c.High = min(c.Low, value), max(c.High, value)
			}
		}
	}
	for i, curve := range spec.Curves {
		line := chartLine{Name: curve.Name, Summary: curve.summary(), Style: i % lineStyles}
		for _, steps := range unbrokenRuns(curve.Values, (c.Steps+chartColumns-1)/chartColumns) {
			var points []string
			for _, step := range steps {
				points = append(points, c.point(step, curve.Values[step]))
			}
			if len(points) == 1 {
				line.Dots += "M" + points[0] + "h0.1"
			} else {
				line.Path += "M" + strings.Join(points, "L")
			}
		}
		c.Lines = append(c.Lines, line)
	}
	return c
}

// point puts a lone step, or a flat line, in the middle.
func (c chart) point(step int, value float64) string {
	x, y := 0.5, 0.5
	if c.Steps > 1 {
		x = float64(step) / float64(c.Steps-1)
	}
	// The difference of two finite numbers may overflow, but not that of their halves.
	if height := c.High/2 - c.Low/2; height > 0 {
		y = (c.High/2 - value/2) / height
	}
	return fmt.Sprintf("%.0f %.0f", x*chartSize, y*chartSize)
}

// unbrokenRuns returns the steps to draw: the extremes of each column of width steps, so that no
// spike is lost. A column with no finite value breaks the line.
func unbrokenRuns(values []float64, width int) (runs [][]int) {
	broken := true
	for start := 0; start < len(values); start += width {
		low, high := -1, -1
		for step := start; step < min(start+width, len(values)); step++ {
			if !isFinite(values[step]) {
				continue
			}
			if low < 0 || values[step] < values[low] {
				low = step
			}
			if high < 0 || values[step] > values[high] {
				high = step
			}
		}
		if low >= 0 {
			if broken {
				runs = append(runs, nil)
			}
			runs[len(runs)-1] = append(runs[len(runs)-1], slices.Compact([]int{min(low, high), max(low, high)})...)
		}
		broken = low < 0
	}
	return runs
}

func (c Curve) summary() string {
	switch len(c.Values) {
	case 0:
		return "no values"
	case 1:
		return number(c.Values[0]) + " at its only step"
	}
	text := fmt.Sprintf("%s → %s in %d steps", number(c.Values[0]), number(c.Values[len(c.Values)-1]), len(c.Values))
	if gaps := len(slices.DeleteFunc(slices.Clone(c.Values), isFinite)); gaps > 0 {
		text += fmt.Sprintf(", %d not finite", gaps)
	}
	return text
}

func number(value float64) string { return fmt.Sprintf("%.4g", value) }
