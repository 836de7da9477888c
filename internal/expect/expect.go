// Package expect holds the checks that the tests of several packages share.
// Comparing values is left to each test.
package expect

import (
	"errors"
	"sync"
	"testing"
	"time"
)

// OK ends the test at an error.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually returns once a condition holds, and ends the test if that takes minutes.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	tick := time.NewTicker(time.Millisecond)
	defer tick.Stop()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); <-tick.C {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting: %s", what)
		}
	}
}

// Together runs fn n times at once, and ends the test at any error.
func Together(t testing.TB, n int, fn func(i int) error) {
	t.Helper()
	errs, start := make([]error, n), make(chan struct{})
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			<-start
			errs[i] = fn(i)
		})
	}
	close(start)
	wg.Wait()
	OK(t, errors.Join(errs...))
}
