package main

import (
	"os"
	"sync/atomic"
	"time"
)

// heapFloor spaces out collections while little is live. Go would otherwise collect after
// each 4 MiB of garbage, which is a few hundred steps or a few dozen large requests.
const heapFloor = 24 << 20

// withHeapFloor runs work beside a block that counts as live and is never touched, so it takes no
// memory itself. A brief command is quicker without it, and whoever tunes the collector gets what they asked.
func withHeapFloor(work func() int) int {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		var block atomic.Pointer[[heapFloor]byte]
		defer block.Store(nil)
		defer time.AfterFunc(30*time.Millisecond, func() { block.Store(new([heapFloor]byte)) }).Stop()
	}
	return work()
}
