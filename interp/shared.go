package interp

import (
	"errors"
	"io"
	"sync"
)

// Shared gives the value that a module keeps under key for the life of the
// engine, such as a client, an index or a child process, and makes it on first
// use. An error is not kept. A value that is an io.Closer is closed with the engine.
func Shared[T any](e *Engine, key any, create func() (T, error)) (T, error) {
	found, ok := e.shared.values.Load(key)
	if !ok {
		found, _ = e.shared.values.LoadOrStore(key, new(sharedValue))
	}
	v := found.(*sharedValue)
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.value == nil {
		made, err := create()
		if err != nil {
			return made, err
		}
		v.value = made
	}
	return v.value.(T), nil
}

type sharedValues struct{ values sync.Map }

type sharedValue struct {
	mu    sync.Mutex
	value any
}

func (s *sharedValues) close() (err error) {
	for _, found := range s.values.Range {
		v := found.(*sharedValue)
		v.mu.Lock()
		if c, ok := v.value.(io.Closer); ok {
			err = errors.Join(err, c.Close())
		}
		v.mu.Unlock()
	}
	return err
}
