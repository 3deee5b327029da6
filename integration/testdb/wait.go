package testdb

import (
	"testing"
	"time"
)

// patience is generous, since it only matters when a test fails.
const patience = 90 * time.Second

// Eventually waits until the condition holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	pause := 2 * time.Millisecond
	for deadline := time.Now().Add(patience); !condition(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up after %v of waiting for %s", patience, what)
		}
		time.Sleep(pause)
	}
}
