package share

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt/internal/codec"
	"github.com/agrun/agrun/stores/bolt/internal/disk"
	"github.com/agrun/agrun/stores/bolt/internal/kv"
	"github.com/agrun/agrun/stores/bolt/internal/ledger"
)

// A scriptedConn has a fixed thing to say, and ignores what it is told.
type scriptedConn struct {
	net.Conn
	says io.Reader
}

func (c scriptedConn) Read(b []byte) (int, error) { return c.says.Read(b) }
func (scriptedConn) Write(b []byte) (int, error)  { return len(b), nil }
func (scriptedConn) Close() error                 { return nil }

func sampleRequests() []ledger.Request {
	space := stores.Space{Name: "s"}
	return []ledger.Request{
		{Op: ledger.OpJoin},
		{Op: ledger.OpCommit, Commit: &stores.Commit{
			Cells:  []stores.Change{{Space: stores.ProgramSpace(), Key: "p", Value: []byte("v")}, {Op: stores.Hold, Space: space, Key: "a"}},
			Create: []stores.Create{{Run: stores.Run{ID: "a", Program: "p"}, Lease: true}, {Run: stores.Run{ID: "b", Root: "a", Program: "p", Limit: 1}}},
			Update: &stores.Update{
				Run: "a", Token: 1, Seq: 1, Open: []stores.Pause{{ID: "q", Run: "a", Root: "a"}},
				Tries:   []stores.Try{{Cells: []stores.Change{{Op: stores.Reserve, Space: space, Key: "k", Delta: 1, Limit: 1}}}},
				Release: &stores.Release{Status: stores.Waiting, Wake: time.Unix(1, 0)},
			},
			Mail: []stores.Mail{{Run: "a", Key: "k", Body: []byte("b"), Answers: "q"}},
		}},
		{Op: ledger.OpClaim, Serial: 1, Claim: stores.Claim{Now: time.Unix(2, 0), Max: 2}},
		{Op: ledger.OpCommit, Commit: &stores.Commit{Update: &stores.Update{Run: "a", Token: 2, Seq: 2, Release: &stores.Release{Status: stores.Failed}}}},
		{Op: ledger.OpRuns, Runs: &stores.RunFilter{RootsOnly: true, Owner: new(""), Statuses: []stores.Status{stores.Running}}},
		{Op: ledger.OpPauses, Pauses: &stores.PauseFilter{Root: "a"}},
		{Op: ledger.OpRecords, Run: "a"},
		{Op: ledger.OpCells, Space: space},
		{Op: ledger.OpPrune, Before: time.Unix(1<<34, 0)},
		{Op: ledger.OpUnclaim, Serial: 1},
		{Op: ledger.OpRenew},
		{Op: ledger.OpCount},
		{Op: ledger.OpLeave},
		{Op: ledger.OpCommit},
	}
}

// Nothing that comes down the socket brings the holder down, or makes it take its file for damaged.
func FuzzHolder(f *testing.F) {
	caller := ledger.Caller{Session: ledger.SessionID{Process: 1, Number: 1}, App: "app", Lease: time.Hour}
	var all []byte
	for _, q := range sampleRequests() {
		q.Caller = caller
		all = appendMessage(all, kindRequest, 1, q.Code)
		f.Add(appendMessage(nil, kindRequest, 1, q.Code))
	}
	f.Add(all)
	f.Add(appendMessage(nil, kindBackup, 0, nil))
	f.Add(bytes.Repeat([]byte{0xff}, 20))
	// One store serves all inputs, so later ones meet what earlier ones left.
	db, err := kv.Open(f.TempDir(), kv.Options{})
	if err != nil {
		f.Fatal(err)
	}
	h := &holder{db: db, ledger: ledger.New(db, func(process uint64) bool { return process == 1 })}
	f.Cleanup(func() { h.ledger.Close(); _ = db.Close() })
	f.Fuzz(func(t *testing.T, stream []byte) {
		h.serve(scriptedConn{says: bytes.NewReader(stream)})
		h.serving.Wait()
		if err := h.ledger.Do(&ledger.Request{Op: ledger.OpRenew, Caller: caller}, new(ledger.Answer)); err != nil {
			t.Fatal(err)
		}
	})
}

// A guest gives its caller a whole answer or none, whatever it hears.
func FuzzGuest(f *testing.F) {
	answer := func(v *verdict, a ledger.Answer) []byte {
		return appendMessage(nil, kindAnswer, 1, func(c *codec.Coder) { v.code(c); a.Code(c) })
	}
	f.Add(answer(verdictOf(nil), ledger.Answer{Runs: []stores.Run{{ID: "a"}}, Outcome: stores.Outcome{Tries: []bool{true}}}))
	f.Add(answer(verdictOf(stores.ErrFenced), ledger.Answer{}))
	f.Add(answer(&verdict{"of a cause that is not known", 99}, ledger.Answer{}))
	f.Add(appendMessage(nil, kindAnswer, 1, nil))
	f.Add(appendMessage(nil, kindNotice, 1, func(c *codec.Coder) { ledger.CodeNotice(c, &stores.Notice{Run: "a"}) }))
	f.Fuzz(func(t *testing.T, stream []byte) {
		g, replies := newGuest(scriptedConn{says: bytes.NewReader(stream)}), make(chan reply, 1)
		g.waiting[1] = replies
		g.listen(func(uint64, stores.Notice) {})
		if close(replies); !g.lost() {
			t.Fatal("the end of the connection went unnoticed")
		}
		for r := range replies {
			_ = errors.Is(r.verdict.err(), disk.ErrDamaged) // it must not panic
			if again := answer(&r.verdict, r.answer); len(again) > 2*len(stream) {
				t.Fatalf("made an answer of %d bytes out of %d", len(again), len(stream))
			}
		}
	})
}
