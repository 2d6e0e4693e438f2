package report

import (
	"slices"
	"strings"
)

// matrix is a suite's results as kinds against rules, both sorted so that runs can be compared.
type matrix struct {
	Suite        string
	Kinds, Rules []string
	cells        map[[2]string]SpecState
}

// State is the worst state among the specs of a kind and a rule, or "" if there are none.
func (m matrix) State(kind, rule string) SpecState { return m.cells[[2]string{kind, rule}] }

// matrices returns one for each suite that has a spec with both a kind and a rule.
func (r *Report) matrices() []matrix {
	var all []matrix
	for _, suite := range r.suites() {
		m := matrix{Suite: suite.Name, cells: map[[2]string]SpecState{}}
		for _, spec := range suite.Specs {
			for _, kind := range labelValues(spec, "kind:") {
				for _, rule := range labelValues(spec, "rule:") {
					m.add(kind, rule, spec.State)
				}
			}
		}
		if len(m.cells) > 0 {
			slices.Sort(m.Kinds)
			slices.Sort(m.Rules)
			m.Kinds, m.Rules = slices.Compact(m.Kinds), slices.Compact(m.Rules)
			all = append(all, m)
		}
	}
	return all
}

func (m *matrix) add(kind, rule string, state SpecState) {
	m.Kinds, m.Rules = append(m.Kinds, kind), append(m.Rules, rule)
	if earlier := m.State(kind, rule); earlier == "" || slices.Index(worstFirst, state) < slices.Index(worstFirst, earlier) {
		m.cells[[2]string{kind, rule}] = state
	}
}

func labelValues(spec Spec, prefix string) []string {
	var values []string
	for _, label := range spec.Labels {
		if value, ok := strings.CutPrefix(label, prefix); ok {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}
