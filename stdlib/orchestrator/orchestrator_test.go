package orchestrator

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stores/bolt"
)

// Messages that arrive at once, even a user's first ones, are turns of one conversation.
func TestTurnsAreTakenOneAtATime(t *testing.T) {
	prog, err := interp.Load(fstest.MapFS{"app.star": {Data: []byte(`
def count(turn):
    n = turn.workflow_state.get("n", 0)
    return Reply(content = str(n), workflow_complete = False, workflow_state = {"n": n + 1})
orchestrator(routes = [route("count", count)])`)}}, "app.star", dsl.Options{Modules: []dsl.Module{Module()}})
	expect.OK(t, err)
	store, err := bolt.Open(t.TempDir(), bolt.Options{})
	expect.OK(t, err)
	e, err := interp.Open(t.Context(), store, prog, interp.Options{})
	expect.OK(t, err)
	defer func() { _, _ = e.Close(context.Background()), store.Close() }()
	counts := make([]int, 40)
	var all sync.WaitGroup
	for i := range counts {
		all.Go(func() {
			var out struct {
				Response string `json:"response"`
			}
			run, err := e.Run(t.Context(), interp.Request{Input: map[string]string{"input": "next", "user_id": "ana"}})
			if err != nil || run.Decode(&out) != nil {
				t.Errorf("%v, %+v", err, run)
			}
			counts[i], _ = strconv.Atoi(out.Response)
		})
	}
	all.Wait()
	slices.Sort(counts)
	for i, n := range counts {
		if n != i {
			t.Fatalf("the turns saw the counts %v", counts)
		}
	}
}

func TestMatch(t *testing.T) {
	x := newIndex([]*route{
		{id: "it", threshold: 0.5, description: "Passwords and locked accounts", examples: []string{"reset my password", "重置密码"}},
		{id: "pay", threshold: 0.5, description: "Refunds and invoices", examples: []string{"I was charged twice", "mon reçu"}},
	})
	for message, want := range map[string]string{
		"PASSWORD RESETS?": "it", "my account got locked": "it", "我想重置密码": "it", "refunded yet?": "pay", "ou est mon recu": "pay",
		"password invoice": "", "what is it that you do": "", "": "", "the zoo has a locked gate behind the old elephant house": "",
	} {
		got := ""
		if g := x.match(message); g.passes() {
			got = g.best.id
		}
		if got != want {
			t.Errorf("%q went to %q, want %q", message, got, want)
		}
	}
	random, pieces := rand.New(rand.NewPCG(1, 2)), []string{"password", "refund", " ", "密", "\xff", "'", "İ", "́", "zoo "}
	for range 2000 {
		message := ""
		for range random.IntN(12) {
			message += pieces[random.IntN(len(pieces))]
		}
		if g := x.match(message); !(g.confidence >= 0 && g.confidence <= 1) {
			t.Fatalf("%q has the confidence %g", message, g.confidence)
		}
	}
}
