package main

import (
	"os"
	"runtime"
)

// heapFloor spaces out collections while little is live. Go would otherwise collect after
// each 4 MiB of garbage, which is a few hundred steps or a few dozen large requests.
const heapFloor = 24 << 20

// withHeapFloor runs work beside a block that counts as live and is never touched, so it
// takes no memory itself. Whoever tunes the collector gets it as they asked.
func withHeapFloor(work func() int) int {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		defer runtime.KeepAlive(make([]byte, heapFloor))
	}
	return work()
}
