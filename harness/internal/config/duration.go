package config

import (
	"fmt"
	"time"
)

// Duration is written as Go writes one, such as 90s or 5m. It is above zero.
type Duration struct{ time.Duration }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed <= 0 {
		return fmt.Errorf("%q is not a duration above zero, such as 90s or 5m", text)
	}
	d.Duration = parsed
	return nil
}
