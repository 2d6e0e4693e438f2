package config

// Parity holds the settings of the parity command.
type Parity struct {
	// Accepted lists, by any name, the differences between chart and overlay that are not drift.
	Accepted map[string]AcceptedDifference `json:"accepted,omitempty"`
}

// AcceptedDifference excuses one difference. All but Reason must be exactly as parity prints them.
type AcceptedDifference struct {
	Object  string `json:"object"`
	Field   string `json:"field"`
	Chart   string `json:"chart"`
	Overlay string `json:"overlay"`
	Reason  string `json:"reason"`
}
