// Package training runs the two-process workloads in images/, and judges what they report.
package training

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

const (
	// worldSize is the number of processes in a job.
	worldSize = 2
	// rankTolerance is how far two ranks' weights may differ, though they apply the same gradients.
	rankTolerance = 1e-6
	// referenceTolerance allows for float32 sums being taken in another order.
	referenceTolerance = 1e-4
	// lossRatio is the most that the last loss may be of the first.
	lossRatio = 0.5
)

// result is what one rank prints as it ends.
type result struct {
	Rank         int       `json:"rank"`
	WorldSize    int       `json:"worldSize"`
	Samples      int       `json:"samples"`
	TotalSamples int       `json:"totalSamples"`
	Losses       []float64 `json:"losses"`
	Weights      []float64 `json:"weights"`
	// ReferenceWeights come from one process that trains on all the data.
	ReferenceWeights []float64 `json:"referenceWeights"`
}

// parseResult reads the one RESULT line in a pod's log.
func parseResult(log string) (result, error) {
	var found []result
	for line := range strings.Lines(log) {
		if text, ok := strings.CutPrefix(line, "RESULT "); ok {
			var r result
			if err := json.Unmarshal([]byte(text), &r); err != nil {
				return result{}, fmt.Errorf("the RESULT line: %w", err)
			}
			found = append(found, r)
		}
	}
	if len(found) != 1 {
		return result{}, fmt.Errorf("the log has %d RESULT lines, not one", len(found))
	}
	r := found[0]
	if len(r.Losses) < 2 || len(r.Weights) == 0 || len(r.Weights) != len(r.ReferenceWeights) {
		return result{}, fmt.Errorf("the RESULT line has %d losses, %d weights and %d reference weights",
			len(r.Losses), len(r.Weights), len(r.ReferenceWeights))
	}
	return r, nil
}

// Results are those of all the ranks of one job.
type Results []result

// formOneWorld checks that each rank took part once, with an equal share of the data.
func (results Results) formOneWorld() error {
	var errs []error
	for rank := range worldSize {
		if !slices.ContainsFunc(results, func(r result) bool { return r.Rank == rank }) {
			errs = append(errs, fmt.Errorf("no process has rank %d", rank))
		}
	}
	for _, r := range results {
		if r.WorldSize != worldSize || len(results) != worldSize {
			errs = append(errs, fmt.Errorf("rank %d of %d processes has a world size of %d, not %d", r.Rank, len(results), r.WorldSize, worldSize))
		}
		if r.Samples == 0 || r.Samples*worldSize != r.TotalSamples {
			errs = append(errs, fmt.Errorf("rank %d has %d of %d samples, not an equal share", r.Rank, r.Samples, r.TotalSamples))
		}
	}
	return errors.Join(errs...)
}

func (results Results) lossFalls() error {
	var errs []error
	for _, r := range results {
		if first, last := r.Losses[0], r.Losses[len(r.Losses)-1]; last >= first*lossRatio {
			errs = append(errs, fmt.Errorf("the loss of rank %d went from %g to %g", r.Rank, first, last))
		}
	}
	return errors.Join(errs...)
}

func (results Results) ranksAgree() error {
	for _, r := range results {
		if d := distance(r.Weights, results[0].Weights); d > rankTolerance {
			return fmt.Errorf("the weights of ranks %d and %d differ by %g", results[0].Rank, r.Rank, d)
		}
	}
	return nil
}

func (results Results) matchOneProcess() error {
	var errs []error
	for _, r := range results {
		if d := distance(r.Weights, r.ReferenceWeights); d > referenceTolerance {
			errs = append(errs, fmt.Errorf("the weights of rank %d differ by %g from those of one process with all the data", r.Rank, d))
		}
	}
	return errors.Join(errs...)
}

// distance is the largest difference between two vectors' elements.
func distance(a, b []float64) float64 {
	if len(a) != len(b) {
		return math.Inf(1)
	}
	largest := 0.0
	for i := range a {
		largest = max(largest, math.Abs(a[i]-b[i]))
	}
	return largest
}
