package interp_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stores"
)

var (
	retrySeeds = flag.Uint64("retry-seeds", 240, "how many random programs to fail and retry")
	retryFirst = flag.Uint64("retry-first", 0, "the seed of the first")
)

// TestRetriesRepeatNoPayment fails random programs at random places, and retries them. No payment
// may arrive under a second key, unless the first was undone, was named by From, or an operator
// said to send it. A plain retry that meets the same results must finish without asking anything.
func TestRetriesRepeatNoPayment(t *testing.T) {
	const workers = 8
	for worker := range uint64(workers) {
		t.Run(fmt.Sprint(worker), func(t *testing.T) {
			t.Parallel()
			b := newBank(t)
			for seed := *retryFirst + worker; seed < *retryFirst+*retrySeeds; seed += workers {
				c := newTrial(seed)
				if err := b.try(c); err != nil {
					t.Fatalf("-retry-first %d: %v\n%s", seed, err, b.shrink(c))
				}
			}
		})
	}
}

// A trial is a program, and the seed of all that happens to it.
type trial struct {
	seed    uint64
	program *part
	calm    bool // only plain retries, which meet the same results
}

func newTrial(seed uint64) trial {
	c := trial{seed: seed, calm: seed%5 == 0}
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), fallbacks: !c.calm, pings: seed%20 < 10 && c.calm}
	g.kinds = strings.Fields("seq seq def def tool parallel quorum switch each collect loop child placed")
	if !g.pings { // like writes may be asked about where a retry can take another course
		g.kinds = append(g.kinds, "roll", "undo", "undo", "try", "try")
	}
	if seed%2 == 1 { // a few forms meet each other more often than all do
		g.Shuffle(len(g.kinds), func(i, j int) { g.kinds[i], g.kinds[j] = g.kinds[j], g.kinds[i] })
		g.kinds = g.kinds[:2+g.IntN(3)]
	}
	c.program = g.part("roll")
	c.program.kids = []*part{g.flow(2+g.IntN(3), []payment{g.payment(nil), g.payment(nil)}, nil, c.program.id)}
	if g.pings {
		c.program.option = 0 // no undo
	}
	return c
}

// A transfer is a payment that has arrived.
type transfer struct {
	ID         string
	Idempotent bool
	Part       int
	Undos, At  string
	key        string
}

// A bank is the world that programs run in, with the engine that runs them.
type bank struct {
	*rig
	modules []dsl.Module
	runs    int

	mu sync.Mutex
	trial
	pass, last int
	standing   []transfer
	allowed    map[string]bool // keys that an operator said to send
	story      []string
	wrong      error
}

type stoppedClock struct{}

func (stoppedClock) Now() time.Time { return time.Unix(1e9, 0) }

func (stoppedClock) At(time.Time, func()) func() bool { return func() bool { return true } }

func newBank(t *testing.T) *bank {
	b := new(bank)
	b.modules = []dsl.Module{
		handler("pay", b.pay),
		interp.Tool("refund", b.refund, interp.ToolOptions{}),
		interp.Tool("ping", func(context.Context, string) (int, error) { return 0, nil }, interp.ToolOptions{}),
		interp.Tool("look", b.look, interp.ToolOptions{ReadOnly: true}),
		interp.Tool("trip", b.trip, interp.ToolOptions{ReadOnly: true}),
	}
	b.rig = newRig(t, `workflow("main", [])`, b.modules...)
	b.options.Clock = stoppedClock{}
	b.open()
	return b
}

func (b *bank) note(format string, args ...any) {
	b.story = append(b.story, fmt.Sprintf(format, args...))
}

// unlucky is true of one place in so many, on each pass but the last.
func (b *bank) unlucky(odds int, words ...any) bool {
	return b.pass < b.last && dice(odds, b.seed, b.pass, words) == 0
}

func (b *bank) look(_ context.Context, place string) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.calm {
		return dice(24, b.seed, place), nil
	}
	return dice(24, b.seed, place, b.pass), nil
}

func (b *bank) trip(ctx context.Context, place string) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.calm && b.unlucky(30, "cancel", place) {
		b.note("    cancelled at %s", place)
		return 0, b.Cancel(ctx, interp.InfoOf(ctx).RootID)
	}
	if b.unlucky(4, place) || place == "end" && b.pass < b.last {
		b.note("    failed at %s", place)
		return 0, dsl.Errorf("trip", "bad luck")
	}
	return 0, nil
}

// pay sends only the payment's identity. The rest of its input tells the bank where it came from.
func (b *bank) pay(c *interp.Context, input starlark.Value) (starlark.Value, error) {
	var p transfer
	text, err := dsl.Any.ToJSON(input)
	if err = errors.Join(err, json.Unmarshal(text, &p)); err != nil {
		return nil, err
	}
	return c.Do(interp.Effect{Kind: "pay", Label: p.ID, Args: p.ID, Write: true, Repeatable: p.Idempotent, Run: func(a *interp.Attempt) (starlark.Value, error) {
		p.key = a.Key()
		return starlark.None, b.receive(p)
	}})
}

func (b *bank) receive(p transfer) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	again := slices.ContainsFunc(b.standing, func(q transfer) bool { return q.ID == p.ID && q.key == p.key })
	if !again && b.unlucky(15, "decline", p.ID) {
		b.note("    declined %s", p.ID)
		return dsl.Errorf("declined", "not now")
	}
	b.note("    paid %s in n%d, key %.4s", p.ID, p.Part, p.key)
	if again {
		return nil
	}
	if !b.allowed[p.key] && slices.ContainsFunc(b.standing, func(q transfer) bool { return q.ID == p.ID }) {
		b.wrong = fmt.Errorf("%s was paid twice", p.ID)
	}
	if b.standing = append(b.standing, p); !b.calm && b.unlucky(15, "lose", p.ID) {
		b.note("    lost the reply")
		return &interp.Failure{Err: dsl.Errorf("lost", "no reply"), MayHaveArrived: true}
	}
	return nil
}

type undoing struct {
	Step int    `json:"step"`
	At   string `json:"at"`
}

func (b *bank) refund(_ context.Context, u undoing) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.note("    undid n%d %s", u.Step, u.At)
	b.standing = slices.DeleteFunc(b.standing, func(p transfer) bool {
		return strings.HasPrefix(p.At, u.At) && slices.Contains(strings.Fields(strings.Trim(p.Undos, "[]")), fmt.Sprint(u.Step))
	})
	return 0, nil
}

func (b *bank) load(source string) {
	b.Helper()
	program, err := interp.Load(fstest.MapFS{"app.star": {Data: []byte(source)}}, "app.star", dsl.Options{Modules: b.modules})
	if err != nil {
		b.Fatalf("%v\n%s", err, source)
	}
	b.check(b.Reload(program))
	b.note("%s", strings.TrimPrefix(source, prelude))
}

// try runs a trial, and says what went wrong.
func (b *bank) try(c trial) error {
	b.runs++
	b.trial, b.pass, b.last = c, 0, 1+dice(3, c.seed)
	b.standing, b.allowed, b.story, b.wrong = nil, map[string]bool{}, nil, nil
	b.load(c.program.source())
	id, versions, moves := fmt.Sprint("r", b.runs), []*part{c.program}, 0
	for run := b.run(interp.Request{ID: id}); ; run = b.wait(id) {
		for ; len(run.Pauses) > 0; run = b.wait(id) {
			if moves++; moves > 300 || run.Pauses[0].Name == "undo-failed" {
				return fmt.Errorf("it is stuck at %s", run.Pauses[0].Name)
			} else if !c.calm && moves < 4 && dice(4, c.seed, moves) == 0 {
				versions = b.retry(id, versions, moves)
			} else {
				b.answer(run.Pauses[0])
			}
		}
		b.note("  %s: %v", run.Status, run.Err())
		switch {
		case b.wrong != nil:
			return b.wrong
		case c.calm && b.pass == b.last && run.Status != stores.Finished:
			return errors.New("a plain retry did not finish, though nothing failed")
		case b.pass == b.last || run.Status == stores.Finished:
			return nil
		}
		versions = b.retry(id, versions, 0)
	}
}

// retry starts the next pass, or else makes a numbered move of a paused run to new code. It gives the versions of the program that the run has been on.
func (b *bank) retry(id string, versions []*part, move int) []*part {
	b.mu.Lock()
	defer b.mu.Unlock()
	if move == 0 {
		b.pass++
	}
	var o interp.RetryOptions
	program, from := versions[len(versions)-1], new(part)
	if !b.calm && move == 0 && dice(4, b.seed, b.pass, "from") == 0 {
		from = slices.MinFunc(program.all(), func(p, q *part) int { return dice(1e6, b.seed, b.pass, p.id) - dice(1e6, b.seed, b.pass, q.id) })
		o.From = fmt.Sprint("n", from.name)
	}
	if o.Latest = move > 0 || !b.calm && dice(3, b.seed, b.pass, "latest") == 0; o.Latest {
		program = program.edited(b.seed, b.pass*4+move)
		b.load(program.source())
	}
	err := b.Retry(b.Context(), id, o)
	if b.note("  retry %+v: %v", o, err); err != nil {
		if !errors.Is(err, interp.ErrConflict) && !errors.Is(err, interp.ErrInvalid) {
			b.Fatal(err)
		} else if move == 0 {
			b.check(b.Retry(b.Context(), id, interp.RetryOptions{}))
		}
		return versions
	}
	for _, version := range versions {
		named := version.from(from.id)
		b.standing = slices.DeleteFunc(b.standing, func(p transfer) bool { return named[p.Part] })
	}
	return append(versions, program)
}

// from gives the parts that can run in or after the one with an id, in its branch.
func (p *part) from(id int) map[int]bool {
	named := map[int]bool{}
	add := func(parts ...*part) {
		for _, q := range parts {
			for _, r := range q.all() {
				named[r.id] = true
			}
		}
	}
	if p.id == id {
		add(p)
		return named
	}
	for i, k := range p.kids {
		if named = k.from(id); len(named) == 0 {
			continue
		}
		switch named[p.id] = true; p.kind {
		case "seq", "try":
			add(p.kids[i+1:]...)
		case "loop":
			add(p)
		}
		break
	}
	return named
}

// answer settles a pause truthfully, or now and then has a payment sent whatever the bank has.
func (b *bank) answer(pause interp.Pause) {
	var about struct {
		Request, Reason string
		Key             string `json:"idempotency_key"`
	}
	b.check(json.Unmarshal(pause.Payload, &about))
	b.mu.Lock()
	action := "result"
	if b.calm && pause.Name != "wait" {
		b.wrong = errors.New("a plain retry asked, though nothing had changed")
	}
	if dice(8, b.seed, about.Request) == 0 || !slices.ContainsFunc(b.standing, func(p transfer) bool { return p.ID == about.Request }) {
		action, b.allowed[about.Key] = "retry", true
	}
	decision := map[string]any{"action": action}
	if pause.Name == "wait" {
		decision = map[string]any{"approved": true}
	}
	b.note("    asked %s %s %s: %v", pause.Name, about.Request, about.Reason, decision)
	b.mu.Unlock()
	if _, err := b.Resume(b.Context(), pause.ID, decision); !errors.Is(err, interp.ErrConflict) {
		b.check(err)
	}
}

// shrink removes parts from a trial that has just failed for as long as it still fails, and tells its story.
func (b *bank) shrink(c trial) string {
	story := strings.Join(b.story, "\n")
	for smaller := true; smaller; {
		smaller = false
		for _, p := range c.program.all() {
			for _, with := range append([]*part{{id: p.id, name: p.name, kind: "seq"}}, p.kids...) {
				less := c
				less.program = c.program.rewritten(func(q *part) *part {
					// The parts inside a list or a roll depend on it.
					if q.id == p.id && (with.id == p.id || !slices.Contains([]string{"each", "collect", "loop", "roll"}, p.kind)) {
						return with
					}
					return q
				})
				if len(less.program.source()) >= len(c.program.source()) {
					continue
				}
				if b.try(less) != nil {
					c, smaller, story = less, true, strings.Join(b.story, "\n")
				}
			}
		}
	}
	return story
}
