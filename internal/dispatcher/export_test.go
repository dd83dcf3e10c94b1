package dispatcher

import (
	"testing"
	"time"
)

// Most tests only wait for the next sync or sweep, so they run with shorter intervals.
func init() { idleInterval, bodyGracePeriod = 500*time.Millisecond, 600*time.Millisecond }

// SetFullCheckInterval shortens the interval until a test ends. The test must not run in parallel with others.
func SetFullCheckInterval(t *testing.T, interval time.Duration) {
	usual := fullCheckInterval
	fullCheckInterval = interval
	t.Cleanup(func() { fullCheckInterval = usual })
}
