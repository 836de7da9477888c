package postgres

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/agrun/agrun/stores"
)

// cellStripes is how many locks an app's cells share. Rows cannot serve, as a cell may not exist yet.
const cellStripes = 256

// A batch is the arguments of agrun.commit. It shares no slice with its requests.
type batch struct {
	requests []*request
	updates  struct {
		of                  []*request
		id, program, status []string
		token, seq, seen    []int64
		now, wake           []pgtype.Timestamptz
		state               byteas
		progress, new       []bool
	}
	records struct {
		slot       []int32
		key, value byteas
	}
	more  more
	blobs byteas
}

// byteas is a [][]byte that pgx encodes without reflection.
type byteas = pgtype.FlatArray[[]byte]

// A blob is an index into a batch's blobs, from 1. Zero stands for nil.
type blob int

// more is all that a batch holds beyond updates and records.
type more struct {
	Leases   bool     `json:"leases,omitzero"`
	Programs []blob   `json:"programs,omitzero"`
	Runs     []string `json:"runs,omitzero"`  // to lock, in order
	Cells    []uint64 `json:"cells,omitzero"` // stripes to lock, in order
	Creates  []create `json:"creates,omitzero"`
	Steps    []step   `json:"steps,omitzero"`
	needs    []*need  // one for each of Programs
}

type need struct {
	program string
	by      []*request
}

type create struct {
	of      *request
	Slot    int       `json:"slot"`
	Lease   bool      `json:"lease"`
	At      time.Time `json:"at"`
	Cap     int       `json:"cap"`
	Keep    bool      `json:"keep"`
	ID      string    `json:"id"`
	Root    string    `json:"root"`
	Parent  string    `json:"parent"`
	Tenant  string    `json:"tenant"`
	Owner   string    `json:"owner"`
	Thread  string    `json:"thread"`
	Start   string    `json:"start"`
	Program string    `json:"program"`
	Digest  string    `json:"digest"`
	Nonce   string    `json:"nonce"`
	State   blob      `json:"state,omitzero"`
	Series  string    `json:"series,omitzero"`
	Place   int64     `json:"place,omitzero"`
}

// A step is one case of agrun.apply_steps.
type step struct {
	of      *request
	Do      string    `json:"do"`
	ID      string    `json:"id,omitzero"`
	N       int       `json:"n,omitzero"` // which of its commit's tries or mail, from 1
	At      time.Time `json:"at,omitzero"`
	Cell    *change   `json:"cell,omitzero"`
	Pause   *opening  `json:"pause,omitzero"`
	Cells   []*change `json:"cells,omitzero"`
	Slot    int       `json:"slot,omitzero"`
	Records [][2]blob `json:"records,omitzero"`
	Mail    []mail    `json:"mail,omitzero"`
	Mailed  bool      `json:"mailed,omitzero"` // the commit mails the run that it updates
}

type change struct {
	Space  string `json:"space"`
	Tenant string `json:"tenant"`
	Root   string `json:"root,omitzero"` // makes it a hold
	Key    blob   `json:"key"`
	Value  blob   `json:"value,omitzero"`
	Swap   bool   `json:"swap,omitzero"`
	Old    blob   `json:"old,omitzero"`
	Delta  *int64 `json:"delta,omitzero"`
	Limit  *int64 `json:"limit,omitzero"`
}

type opening struct {
	Run    string `json:"run"`
	Root   string `json:"root"`
	Tenant string `json:"tenant"`
	Signal bool   `json:"signal,omitzero"`
	Body   blob   `json:"body,omitzero"`
}

type mail struct {
	Run     string `json:"run"`
	Body    blob   `json:"body,omitzero"`
	Key     blob   `json:"key,omitzero"`
	Nonce   blob   `json:"nonce,omitzero"`
	Answers string `json:"answers,omitzero"`
	Reopen  bool   `json:"reopen,omitzero"`
	Early   bool   `json:"early,omitzero"`
}

func (m *more) encode() ([]byte, error) {
	if len(m.Programs)+len(m.Creates)+len(m.Steps) == 0 {
		return nil, nil
	}
	return json.Marshal(m)
}

func newBatch(requests []*request) *batch {
	b := new(batch)
	updated := func(r *request) string {
		if r.Update == nil {
			return ""
		}
		return r.Update.Run
	}
	for _, r := range requests {
		if !r.settled && r.check() {
			b.requests = append(b.requests, r)
		}
	}
	slices.SortStableFunc(b.requests, func(p, q *request) int { return cmp.Compare(updated(p), updated(q)) })
	slots := make([]int, len(b.requests))
	for i, r := range b.requests {
		if r.Update != nil {
			slots[i] = b.addUpdate(r)
		}
	}
	for i, r := range b.requests {
		for j := range r.Create {
			b.addCreate(r, &r.Create[j])
		}
		b.addSteps(r, slots[i])
	}
	if m := &b.more; len(m.Runs) > 0 {
		m.Runs = append(m.Runs, b.updates.id...)
		slices.Sort(m.Runs)
		m.Runs = slices.Compact(m.Runs)
	}
	slices.Sort(b.more.Cells)
	b.more.Cells = slices.Compact(b.more.Cells)
	return b
}

// check settles a request that creates one run twice, which the server would take for a race.
func (r *request) check() bool {
	if len(r.Create) > 1 {
		seen := make(map[string]bool, len(r.Create))
		for i := range r.Create {
			id := r.Create[i].Run.ID
			if seen[id] {
				r.settle(fmt.Errorf("run %s: %w", id, stores.ErrExists))
				return false
			}
			seen[id] = true
		}
	}
	return true
}

func (b *batch) blob(value []byte) blob {
	if value == nil {
		return 0
	}
	b.blobs = append(b.blobs, bytes.Clone(value))
	return blob(len(b.blobs))
}

func (b *batch) text(value string) blob { return b.blob(append([]byte{}, value...)) }

func timestamp(t time.Time) pgtype.Timestamptz {
	return pgtype.Timestamptz{Time: t, Valid: !t.IsZero()}
}

func signed(n uint64) int64 { return int64(min(n, math.MaxInt64)) }

// addUpdate gives the update's slot.
func (b *batch) addUpdate(r *request) int {
	u, all := r.Update, &b.updates
	release := cmp.Or(u.Release, &stores.Release{})
	isNew := u.Token == 1 && u.Seq == 1 && slices.ContainsFunc(r.Create, func(c stores.Create) bool { return c.Lease && c.Run.ID == u.Run })
	all.of, all.id, all.new = append(all.of, r), append(all.id, u.Run), append(all.new, isNew)
	all.token, all.seq, all.now = append(all.token, signed(u.Token)), append(all.seq, signed(u.Seq)), append(all.now, timestamp(r.Now))
	all.state, all.progress, all.program = append(all.state, bytes.Clone(u.State)), append(all.progress, u.Progress), append(all.program, u.Program)
	all.status, all.wake, all.seen = append(all.status, string(release.Status)), append(all.wake, timestamp(release.Wake)), append(all.seen, signed(release.Seen))
	for _, record := range u.Records {
		b.addRecord(len(all.id), record)
	}
	if u.Program != "" {
		b.needProgram(r, u.Program)
	}
	return len(all.id)
}

func (b *batch) addRecord(slot int, r stores.Record) {
	all := &b.records
	all.slot = append(all.slot, int32(slot))
	all.key, all.value = append(all.key, append([]byte{}, r.Key...)), append(all.value, bytes.Clone(r.Value))
}

func (b *batch) addCreate(r *request, c *stores.Create) {
	run, slot := &c.Run, len(b.updates.id)+len(b.more.Creates)+1
	b.more.Leases = b.more.Leases || c.Lease
	b.more.Creates = append(b.more.Creates, create{
		of: r, Slot: slot, Lease: c.Lease, At: r.Now.UTC(), Cap: min(run.Limit, math.MaxInt32), Keep: run.Keep, ID: run.ID, Root: cmp.Or(run.Root, run.ID),
		Parent: run.Parent, Tenant: run.Tenant, Owner: run.Owner, Thread: run.Thread, Start: run.Start,
		Program: run.Program, Digest: run.Digest, Nonce: run.Nonce, State: b.blob(run.State), Series: c.Series, Place: c.Place,
	})
	for _, record := range c.Records {
		u := r.Update
		if u == nil || u.Run != run.ID || !slices.ContainsFunc(u.Records, func(later stores.Record) bool { return later.Key == record.Key }) {
			b.addRecord(slot, record)
		}
	}
	b.needProgram(r, run.Program)
}

func (b *batch) needProgram(r *request, program string) {
	m := &b.more
	if m.Programs == nil {
		m.Programs = []blob{} // even a commit that brings its program holds off pruning
	}
	if slices.ContainsFunc(r.Cells, func(c stores.Change) bool {
		return c.Space == stores.ProgramSpace() && c.Key == program && c.Value != nil
	}) {
		return
	}
	i := slices.IndexFunc(m.needs, func(n *need) bool { return n.program == program })
	if i < 0 {
		i, m.needs, m.Programs = len(m.needs), append(m.needs, &need{program: program}), append(m.Programs, b.text(program))
	}
	m.needs[i].by = append(m.needs[i].by, r)
}

// addSteps also gives the request the outcome that holds unless the server says otherwise.
func (b *batch) addSteps(r *request, slot int) {
	add := func(s step) { b.more.Steps = append(b.more.Steps, s) }
	u, now, mailed := cmp.Or(r.Update, &stores.Update{}), r.Now.UTC(), false
	r.outcome = stores.Outcome{}
	for i := range r.Cells {
		add(step{Do: "cell", Cell: b.change(&r.Cells[i])})
	}
	for _, id := range u.Close {
		add(step{Do: "close", ID: id})
	}
	for _, p := range u.Open {
		opened := &opening{Run: p.Run, Root: p.Root, Tenant: p.Tenant, Signal: p.Signal, Body: b.blob(p.Body)}
		add(step{Do: "open", ID: p.ID, At: cmp.Or(p.Opened, now).UTC().Truncate(time.Microsecond), Pause: opened})
	}
	for i, t := range u.Tries {
		s := step{Do: "try", ID: t.Close, N: i + 1, At: now, Slot: slot}
		for j := range t.Cells {
			s.Cells = append(s.Cells, b.change(&t.Cells[j]))
		}
		for _, record := range t.Records {
			s.Records = append(s.Records, [2]blob{b.text(record.Key), b.blob(record.Value)})
		}
		for _, m := range t.Mail {
			mailed = mailed || m.Run == u.Run
			s.Mail = append(s.Mail, b.mail(m, m.Run == u.Run))
		}
		add(s)
		r.outcome.Tries = append(r.outcome.Tries, true)
	}
	if u.Release != nil && u.Release.Status.Ended() {
		add(step{Do: "close all", ID: u.Run})
	}
	for i, m := range r.Mail {
		mailed = mailed || r.Update != nil && m.Run == u.Run
		add(step{Do: "mail", N: i + 1, At: now, Mail: []mail{b.mail(m, false)}})
		r.outcome.Mail = append(r.outcome.Mail, stores.Delivered)
	}
	if len(u.Tries)+len(r.Mail) > 0 {
		add(step{of: r, Do: "conclude", ID: u.Run, Mailed: mailed})
	}
}

func (b *batch) change(c *stores.Change) *change {
	if c.Op == stores.Hold {
		return &change{Space: c.Space.Name, Tenant: c.Space.Tenant, Root: c.Key}
	}
	b.more.Cells = append(b.more.Cells, xxhash.Sum64String(c.Space.Tenant+c.Space.Name+c.Key)%cellStripes)
	out := &change{Space: c.Space.Name, Tenant: c.Space.Tenant, Key: b.text(c.Key)}
	switch c.Op {
	case stores.Reserve:
		out.Delta, out.Limit = new(c.Delta), new(c.Limit)
	case stores.Add:
		out.Delta = new(c.Delta)
	case stores.Swap:
		out.Swap, out.Old, out.Value = true, b.blob(c.Old), b.blob(c.Value)
	default:
		out.Value = b.blob(c.Value)
	}
	return out
}

func (b *batch) mail(m stores.Mail, early bool) mail {
	b.more.Runs = append(b.more.Runs, m.Run)
	out := mail{Run: m.Run, Body: b.blob(m.Body), Answers: m.Answers, Reopen: m.Reopen, Early: early}
	if m.Key != "" {
		out.Key, out.Nonce = b.text(m.Key), b.text(m.Nonce)
	}
	return out
}
