package report

import "github.com/trainyard-ci/trainyard/harness/internal/fault"

// DiagnosisOf returns an error's message, with the evidence and fix in its chain.
func DiagnosisOf(err error) Diagnosis {
	explained := fault.Explain(err)
	return Diagnosis{Cause: explained.Error(), Evidence: explained.Evidence, Fix: explained.Fix}
}
