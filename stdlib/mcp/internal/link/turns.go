package link

import (
	"context"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// trialTime is how long a tool's first call is watched for a question.
const trialTime = time.Second

// turns keeps a question from coming while several calls could have asked it, on a
// connection whose questions do not name their calls.
//
// A tool that has asked is called alone, until it asks or ends. A tool's first call goes
// ahead of its others, to show whether it is one. All other calls go side by side.
type turns struct {
	floor *semaphore.Weighted // a call that goes alone takes all of it
	trial *semaphore.Weighted // nil where questions commonly name their calls
	asks  sync.Map            // whether each tool that has been called has asked
}

const wholeFloor = math.MaxInt32

func newTurns(transport string) *turns {
	t := &turns{floor: semaphore.NewWeighted(wholeFloor)}
	if transport == Stdio {
		t.trial = semaphore.NewWeighted(1)
	}
	return t
}

// take waits until the server may be set to work on a call of a tool. Call done once it has asked or ended.
func (t *turns) take(ctx context.Context, tool string) (done func(), err error) {
	if tool == "" {
		return func() {}, nil
	}
	endTrial := func() {}
	if _, known := t.asks.Load(tool); !known && t.trial != nil {
		if err := t.trial.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		endTrial = sync.OnceFunc(func() {
			t.asks.LoadOrStore(tool, false)
			t.trial.Release(1)
		})
		if _, known = t.asks.Load(tool); known {
			endTrial()
		}
	}
	share := int64(1)
	if asks, _ := t.asks.Load(tool); asks == true {
		share = wholeFloor
	}
	if err := t.floor.Acquire(ctx, share); err != nil {
		endTrial()
		return nil, err
	}
	timer := time.AfterFunc(trialTime, endTrial)
	return func() {
		timer.Stop()
		endTrial()
		t.floor.Release(share)
	}, nil
}

// asked notes that a tool asked a question, or may have.
func (t *turns) asked(tool string) { t.asks.Store(tool, true) }
