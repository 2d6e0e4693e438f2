package testenv

import "time"

// nextLook returns when to repeat a look at a cluster that began at a time and has just ended. One that
// was slow shows a busy machine, where more looks only hold the work up. So the interval grows, up to
// three times, until looking takes a twentieth of the time.
func nextLook(began time.Time, interval time.Duration) time.Time {
	return began.Add(min(max(interval, 20*time.Since(began)), 3*interval))
}
