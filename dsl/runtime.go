package dsl

import (
	"go.starlark.net/starlark"
)

// A Runtime is what a running function needs of the engine.
type Runtime interface {
	CallComponent(c *Component, input starlark.Value) (starlark.Value, error)
	Secret(s *Secret) (string, error)
}

const (
	runtimeKey = "dsl.runtime"
	loaderKey  = "dsl.loader"
)

// SetRuntime gives a thread its runtime, before the thread is first used.
func SetRuntime(thread *starlark.Thread, r Runtime) { thread.SetLocal(runtimeKey, r) }

// RuntimeOf returns a thread's runtime. It is nil while loading.
func RuntimeOf(thread *starlark.Thread) Runtime {
	r, _ := thread.Local(runtimeKey).(Runtime)
	return r
}

func loaderOf(thread *starlark.Thread) *loader {
	l, _ := thread.Local(loaderKey).(*loader)
	return l
}
