package main

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"
)

// medians runs each side in turn, round after round, and gives each one's median.
// A side does its own set-up, and returns the time of the work alone.
func (b *bench) medians(sides ...func() time.Duration) []time.Duration {
	times := make([][]time.Duration, len(sides))
	for range b.rounds {
		for i, side := range sides {
			runtime.GC()
			times[i] = append(times[i], side())
		}
	}
	medians := make([]time.Duration, len(sides))
	for i := range times {
		medians[i] = quantile(times[i], 0.5)
	}
	return medians
}

func quantile(times []time.Duration, q float64) time.Duration {
	return slices.Sorted(slices.Values(times))[int(q*float64(len(times)-1)+0.5)]
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// header begins a Markdown table, and row adds to it.
func header(columns ...string) {
	fmt.Printf("\n| %s |\n|%s\n", strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
}

func row(cells ...string) { fmt.Printf("| %s |\n", strings.Join(cells, " | ")) }

func rate(count int, d time.Duration) string {
	return fmt.Sprintf("%.0f/s", float64(count)/d.Seconds())
}

func millis(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }

// ratio is how many times a is b.
func ratio(a, b time.Duration) string { return fmt.Sprintf("%.2f×", a.Seconds()/b.Seconds()) }
