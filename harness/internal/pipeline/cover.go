package pipeline

// coverage is what a run with --cover gathers.
type coverage struct{}
