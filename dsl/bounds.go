package dsl

import (
	"fmt"
	"strings"
	"sync"

	"go.starlark.net/starlark"
)

const (
	maxCalls = 10_000 // within calls; each takes some 3 KB
	// maxTupleNesting is far below the depth at which hashing or printing a tuple
	// exhausts Go's stack, which nothing can recover from.
	maxTupleNesting = 100_000

	callsEvery  = 1000 // steps, or at most 100 calls
	tuplesEvery = 2_000_000
)

// Starlark has this setting only as a global, and by default cannot compare
// values that are nested more than ten deep.
func init() { starlark.CompareLimit = max(starlark.CompareLimit, maxNesting+2) }

// Bound stops a thread after the given number of steps, with Starlark's own error
// for that. It also stops one whose calls, or the tuples within reach of whose variables, nest so
// deeply that they endanger the process.
func Bound(thread *starlark.Thread, steps uint64) {
	nextTuples := uint64(tuplesEvery)
	thread.SetMaxExecutionSteps(min(steps, callsEvery))
	thread.OnMaxSteps = func(thread *starlark.Thread) {
		switch {
		case thread.Steps >= steps:
			thread.Cancel("too many steps")
		case thread.CallStackDepth() > maxCalls:
			thread.Cancel("functions call each other " + deeply + "\nlook for recursion without an end, or use a while loop")
		case thread.Steps >= nextTuples:
			deep, values := holdsDeepTuple(thread)
			if nextTuples += uint64(min(max(tuplesEvery, 8*values), 4*tuplesEvery)); deep { // much data is looked at less often
				thread.Cancel(fmt.Sprintf("tuples are nested %s\nmore than %d stand one inside another; append to a list instead", deeply, maxTupleNesting))
			}
		}
		thread.SetMaxExecutionSteps(min(steps, thread.Steps+callsEvery))
	}
}

const cancelled, deeply = "Starlark computation cancelled: ", "too deeply"

// NestsTooDeeply reports whether err is how [Bound] stopped deep calls or tuples.
func NestsTooDeeply(err error) bool {
	_, reason, _ := strings.Cut(err.Error(), cancelled)
	return strings.Contains(reason, deeply)
}

// boundedInt stands in for int, which would take minutes that nothing can cancel over a
// few megabytes of digits from a request.
var boundedInt = sync.OnceValue(func() *starlark.Builtin {
	plain := starlark.Universe["int"].(*starlark.Builtin)
	return starlark.NewBuiltin("int", func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		if len(args) > 0 {
			if text, ok := args[0].(starlark.String); ok && len(text) > maxDigits {
				return nil, Errorf("limit.size", "int: the text is longer than %d characters", maxDigits)
			}
		}
		return plain.CallInternal(thread, args, kwargs)
	})
})
