package ledger

import (
	"container/heap"
	"container/list"
	"slices"
)

// A queue holds one app's Running runs, and picks the next to claim in
// logarithmic time however many a Limit holds back.
//
// Unleased runs wait in lanes. All of a lane's runs share a root, a tenant and a
// Limit, so a lane is open or shut as a whole. A tenant orders its open lanes by
// their first run, and the tenants that have any take turns.
type queue struct {
	runs     map[uint64]*ticket
	numbers  map[string]uint64 // of those runs, by id
	families map[string]*family
	tenants  map[string]*tenant
	turns    list.List // of *tenant
	serial   uint64
}

type ticket struct {
	slot
	id     string
	number uint64
	ready  int64
	serial uint64 // orders tickets that became ready together
	lane   *lane  // nil if it is leased
	holder *session
	claim  uint64
	family *family // nil for a leased root
}

// A family is the runs of one root.
type family struct {
	root   string
	leased int // the root aside
	lanes  []*lane
}

type lane struct {
	slot
	tenant  string
	limit   int
	open    bool
	tickets ordered[*ticket]
}

type tenant struct {
	lanes ordered[*lane]
	turn  *list.Element
}

func newQueue() *queue {
	return &queue{runs: map[uint64]*ticket{}, numbers: map[string]uint64{}, families: map[string]*family{}, tenants: map[string]*tenant{}}
}

func (t *ticket) before(u *ticket) bool {
	return t.ready < u.ready || t.ready == u.ready && t.serial < u.serial
}

func (l *lane) before(m *lane) bool { return l.tickets[0].before(m.tickets[0]) }

// add enters a Running run, which holder has leased unless it is nil.
func (q *queue) add(r *row, holder *session) {
	q.serial++
	t := &ticket{id: r.ID, number: r.number, ready: r.ready.UnixMicro(), serial: q.serial, holder: holder, claim: r.claim}
	q.runs[t.number], q.numbers[t.id] = t, t.number
	if holder != nil {
		holder.held[t.number] = t
		if r.isRoot() {
			return
		}
	}
	f := q.families[r.Root]
	if f == nil {
		f = &family{root: r.Root}
		q.families[r.Root] = f
	}
	t.family = f
	if holder != nil {
		f.leased++
	} else {
		i := slices.IndexFunc(f.lanes, func(l *lane) bool { return l.tenant == r.Tenant && l.limit == r.Limit })
		if i < 0 {
			i, f.lanes = len(f.lanes), append(f.lanes, &lane{tenant: r.Tenant, limit: r.Limit})
		}
		t.lane = f.lanes[i]
		heap.Push(&t.lane.tickets, t)
		q.reorder(t.lane)
	}
	q.review(f)
}

// remove drops a run if it is here, and reports whether that opened a lane.
func (q *queue) remove(number uint64) bool {
	t := q.runs[number]
	if t == nil {
		return false
	}
	delete(q.runs, number)
	delete(q.numbers, t.id)
	if t.holder != nil {
		delete(t.holder.held, number)
	}
	f := t.family
	switch {
	case f == nil:
		return false
	case t.lane == nil:
		f.leased--
	case len(t.lane.tickets) == 1:
		q.shut(t.lane)
		f.lanes = slices.DeleteFunc(f.lanes, func(l *lane) bool { return l == t.lane })
	default:
		heap.Remove(&t.lane.tickets, t.index)
		q.reorder(t.lane)
	}
	if f.leased == 0 && len(f.lanes) == 0 {
		delete(q.families, f.root)
	}
	return q.review(f)
}

// review opens and shuts f's lanes as their limits say, and reports whether it opened any.
func (q *queue) review(f *family) (opened bool) {
	for _, l := range f.lanes {
		if l.limit > 0 && f.leased >= l.limit {
			q.shut(l)
		} else if !l.open {
			t := q.tenants[l.tenant]
			if t == nil {
				t = &tenant{}
				t.turn = q.turns.PushBack(t)
				q.tenants[l.tenant] = t
			}
			heap.Push(&t.lanes, l)
			l.open, opened = true, true
		}
	}
	return opened
}

func (q *queue) shut(l *lane) {
	if !l.open {
		return
	}
	l.open = false
	t := q.tenants[l.tenant]
	if heap.Remove(&t.lanes, l.index); len(t.lanes) == 0 {
		q.turns.Remove(t.turn)
		delete(q.tenants, l.tenant)
	}
}

// reorder follows a change of l's first run.
func (q *queue) reorder(l *lane) {
	if l.open {
		heap.Fix(&q.tenants[l.tenant].lanes, l.index)
	}
}

// next returns the number of the run to claim, of one root if that is given, or zero.
func (q *queue) next(root string) uint64 {
	var best *lane
	if root == "" && q.turns.Len() > 0 {
		turn := q.turns.Front()
		q.turns.MoveToBack(turn)
		best = turn.Value.(*tenant).lanes[0]
	} else if f := q.families[root]; f != nil {
		for _, l := range f.lanes {
			if l.open && (best == nil || l.before(best)) {
				best = l
			}
		}
	}
	if best == nil {
		return 0
	}
	return best.tickets[0].number
}

// A slot is an element's place in its heap.
type slot struct{ index int }

func (s *slot) moveTo(i int) { s.index = i } //nolint:unused // called through ordered's type parameter

// ordered is a heap whose elements know their place.
type ordered[T interface {
	before(T) bool
	moveTo(int)
}] []T

func (h ordered[T]) Len() int           { return len(h) }
func (h ordered[T]) Less(i, j int) bool { return h[i].before(h[j]) }

func (h ordered[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].moveTo(i)
	h[j].moveTo(j)
}

func (h *ordered[T]) Push(x any) {
	x.(T).moveTo(len(*h))
	*h = append(*h, x.(T))
}

func (h *ordered[T]) Pop() any {
	n := len(*h) - 1
	x := (*h)[n]
	*h = slices.Delete(*h, n, n+1)
	return x
}
