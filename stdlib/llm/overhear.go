package llm

import (
	"sync/atomic"

	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/llm/model"
)

type overhearer = func(req *model.Request, reply *model.Reply)

// Overhear has fn told of each reply that a model gives an engine's runs, as a
// scenario that is being recorded needs. It must not keep or change its arguments.
func Overhear(e *interp.Engine, fn func(req *model.Request, reply *model.Reply)) {
	overhearerOf(e).Store(&fn)
}

func overhearerOf(e *interp.Engine) *atomic.Pointer[overhearer] {
	p, _ := interp.Shared(e, (*overhearer)(nil), func() (*atomic.Pointer[overhearer], error) { return new(atomic.Pointer[overhearer]), nil })
	return p
}
