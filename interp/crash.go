package interp

import "strings"

// The named points at which a test can end the process.
const (
	PointBeforeStep   = "before-step"   // a node is about to run
	PointBeforeIntent = "before-intent" // a write or a paid request is decided, and nothing is stored
	PointBeforeSend   = "before-send"   // its intent is on disk, and it has not left
	PointAfterSend    = "after-send"    // it was answered, and the result is not stored
	PointAfterResult  = "after-result"  // the result is on disk, and nothing after it
	PointAfterStep    = "after-step"    // a node in a list has returned
	PointBeforeCommit = "before-commit"
	PointAfterCommit  = "after-commit"
)

// A Crash has the engine call Do when it comes to a named point. Do is meant to
// end the process; it must not call the engine.
type Crash struct {
	Point string
	Step  string // if set, only in a step of this name
	Do    func()
}

func (e *Engine) crashPoint(point, step string) {
	if c := &e.crash; c.Point == point && (c.Step == "" || c.Step == step || strings.HasSuffix(step, "/"+c.Step)) {
		c.Do()
	}
}
