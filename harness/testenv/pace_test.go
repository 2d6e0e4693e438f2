package testenv

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestASlowLookIsRepeatedLater(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		for took, want := range map[time.Duration]time.Duration{0: 2 * time.Second, 200 * time.Millisecond: 4 * time.Second, time.Minute: 6 * time.Second} {
			began := time.Now().Add(-took)
			if got := nextLook(began, 2*time.Second).Sub(began); got != want {
				t.Errorf("a look of %s is repeated after %s, want %s", took, got, want)
			}
		}
	})
}
