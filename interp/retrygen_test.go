package interp_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// Random programs for the tests of retries. One run of any of them makes each payment at most
// once, whatever its reads give and wherever it fails. Every part gives back the value that it got.

// A part is a piece of a program. It is written as a flow, or as statements inside a function.
type part struct {
	id, name int
	kind     string
	kids     []*part
	pay      payment // of "pay"; of "try", one that the handler makes if the body did not get to it
	roll     int     // the result that a switch or a list depends on
	option   int
}

// A payment is made where a condition holds. Its identity includes the items that it was made up inside.
type payment struct {
	id    int
	items []int
	when  string
}

// dice gives a number below n that depends on the words alone, so that neither the
// order of calls nor the removal of other parts changes it.
func dice(n int, words ...any) int {
	return int(xxhash.Sum64String(fmt.Sprintln(words...)) % uint64(n))
}

type generator struct {
	*rand.Rand
	kinds     []string
	fallbacks bool // handlers may pay
	pings     bool
	last      int
}

func (g *generator) part(kind string, kids ...*part) *part {
	g.last++
	return &part{id: g.last, name: g.last, kind: kind, kids: kids, option: g.IntN(12)}
}

func (g *generator) payment(items []int) payment {
	g.last++
	return payment{id: g.last, items: items, when: "True"}
}

func (p payment) only(when string) payment {
	p.when += " and " + when
	return p
}

// deal shares payments among n parts. Some go to two, of which an earlier result picks one.
func (g *generator) deal(due []payment, n, roll int) [][]payment {
	hands := make([][]payment, n)
	for _, p := range due {
		if i := g.IntN(n); roll != 0 && g.IntN(3) == 0 {
			bit := fmt.Sprintf("bit(v, %d, %d)", roll, g.IntN(3))
			hands[i], p = append(hands[i], p.only(bit)), p.only("not "+bit)
		}
		i := g.IntN(n)
		hands[i] = append(hands[i], p)
	}
	return hands
}

// flow makes a part that makes the payments that are due, and some of its own.
func (g *generator) flow(depth int, due []payment, items []int, roll int) *part {
	if g.IntN(3) == 0 {
		due = append(slices.Clone(due), g.payment(items))
	}
	if depth == 0 {
		return g.leaves(due)
	}
	p := g.part(g.kinds[g.IntN(len(g.kinds))])
	p.roll = roll
	var hands [][]payment
	switch p.kind {
	case "seq", "parallel", "quorum":
		hands = g.deal(due, 2+g.IntN(2), roll)
	case "try":
		if hands = g.deal(due, 2, roll); g.fallbacks && g.IntN(2) == 0 {
			p.pay = g.payment(items)
		}
	case "switch":
		hands = [][]payment{due, due}
	case "each", "collect", "loop":
		items, hands = append(slices.Clone(items), p.id), [][]payment{nil}
		for _, owed := range due {
			hands[0] = append(hands[0], owed.only(fmt.Sprintf("v[%d] == %d", p.id, g.IntN(2))))
		}
		hands[0] = append(hands[0], g.payment(items))
	case "roll":
		roll, hands = p.id, [][]payment{due}
	default:
		hands = [][]payment{due}
	}
	for _, hand := range hands {
		p.kids = append(p.kids, g.flow(max(depth-1-g.IntN(3)/2, 0), hand, items, roll))
	}
	if p.kind == "try" && !g.fallbacks {
		p.kids[1] = p.kids[1].rewritten(func(q *part) *part {
			q.pay = payment{}
			return q
		})
	}
	return p
}

func (g *generator) leaves(due []payment) *part {
	seq := g.part("seq")
	for _, owed := range due {
		p := g.part("pay")
		p.pay, seq.kids = owed, append(seq.kids, p)
	}
	for _, kind := range []string{"trip", "look", "ping"} {
		if g.IntN(2) == 0 && (kind != "ping" || g.pings) {
			seq.kids = append(seq.kids, g.part(kind))
		}
	}
	if g.IntN(6) == 0 {
		seq.kids = append(seq.kids, g.part([]string{"wait", "note"}[g.IntN(2)]))
	}
	g.Shuffle(len(seq.kids), func(i, j int) { seq.kids[i], seq.kids[j] = seq.kids[j], seq.kids[i] })
	return seq
}

// rewritten copies a program, with what change makes of each part, innermost first.
func (p *part) rewritten(change func(*part) *part) *part {
	q := *p
	q.kids = nil
	for _, k := range p.kids {
		q.kids = append(q.kids, k.rewritten(change))
	}
	return change(&q)
}

func (p *part) all() []*part {
	parts := []*part{p}
	for _, k := range p.kids {
		parts = append(parts, k.all()...)
	}
	return parts
}

// edited moves, wraps, renames, inserts or removes a few parts.
func (p *part) edited(seed uint64, edit int) *part {
	return p.rewritten(func(q *part) *part {
		fresh := func(kind string, kids ...*part) *part {
			id := 1000 + dice(1e9, q.id, edit, kind, len(kids))
			return &part{id: id, name: id, kind: kind, kids: kids}
		}
		switch dice(70, seed, edit, q.id) {
		case 0:
			q.name = fresh("").id
		case 1:
			return fresh([]string{"def", "tool", "child", "placed"}[dice(4, seed, q.id)], q)
		case 2:
			return fresh("seq", fresh("look"), q)
		case 3:
			return fresh("seq")
		case 4, 5, 6:
			if q.kind == "seq" || q.kind == "parallel" {
				slices.Reverse(q.kids)
			}
		case 7, 8, 9, 10: // what it held now follows it
			if slices.Contains([]string{"try", "undo", "def", "tool", "child", "placed", "parallel", "quorum"}, q.kind) {
				i := dice(len(q.kids), seed, q.id)
				moved := q.kids[i]
				q.kids[i] = fresh("seq")
				return fresh("seq", q, moved)
			}
		}
		return q
	})
}

const prelude = `
def bit(v, roll, n): return v.get(roll, 0) >> n & 1
def enter(v, id, item): return v | {id: item, "at": "%s%d=%d;" % (v["at"], id, item), "up": v}
def items(v, id, roll): return [enter(v, id, i) for i in [[0, 1], [1, 0], [2, 0, 1], [1], [1, 2], [0]][v.get(roll, 0) % 6]]
def rolled(v, id): return v | {id: look("%d %s" % (id, v["at"])), "up": v}
def leave(v): return v["up"]
def first(results): return results.values()[0]
def gathered(results): return leave(results[0])
def collected(results): return leave(results[0].value if results[0].ok else results[0].error.input)
def begin(_): return {"at": ""}
def end(_): return trip("end")
`

// A writer turns parts into Starlark.
type writer struct {
	strings.Builder
	undos []int // the steps with an undo around the part that is being written
}

func (p *part) source() string {
	w := new(writer)
	flow := w.flow(p)
	return prelude + w.String() + "workflow(\"main\", [begin, " + flow + ", end])\n"
}

func (w *writer) def(name string, lines ...string) string {
	_, _ = fmt.Fprintf(w, "def %s(v):\n    %s\n", name, strings.Join(lines, "\n    "))
	return name
}

func (w *writer) function(name string, lines []string) string {
	return w.def(name, append(lines, "return v")...)
}

func (w *writer) declare(name, format string, args ...any) string {
	_, _ = fmt.Fprintf(w, name+" = "+format+"\n", args...)
	return name
}

func (w *writer) payment(p *part) []string {
	if p.pay.id == 0 {
		return nil
	}
	id := fmt.Sprintf(`"p%d"`, p.pay.id)
	for _, list := range p.pay.items {
		id += fmt.Sprintf(` + "-%%d" %% v[%d]`, list)
	}
	// A handler that pays in its body's place must be sure that the body has not.
	idempotent := map[bool]string{true: "True", false: "False"}[p.kind == "pay" && p.pay.id%3 == 0]
	return []string{fmt.Sprintf(`if %s: pay(id = %s, idempotent = %s, part = %d, undos = "%v", at = v["at"])`,
		strings.TrimPrefix(p.pay.when, "True and "), id, idempotent, p.id, w.undos)}
}

func (w *writer) flow(p *part) string {
	name := fmt.Sprint("n", p.name)
	if p.kind == "undo" {
		w.undos = append(w.undos, p.id)
		defer func() { w.undos = w.undos[:len(w.undos)-1] }()
	}
	if slices.Contains([]string{"pay", "trip", "look", "ping", "wait", "note", "def", "tool"}, p.kind) {
		return w.function(name, w.statements(p))
	}
	var kids []string
	for _, k := range p.kids {
		kids = append(kids, w.flow(k))
	}
	switch p.kind {
	case "seq":
		return "[" + strings.Join(kids, ", ") + "]"
	case "parallel", "quorum":
		for i, k := range p.kids {
			kids[i] = fmt.Sprintf(`"b%d": %s`, k.name, kids[i])
		}
		options := fmt.Sprint("max_concurrency = ", 1+p.option%3)
		if p.kind == "quorum" {
			options += fmt.Sprint(", quorum = ", 1+p.option%2)
		}
		return fmt.Sprintf("[parallel({%s}, %s), first]", strings.Join(kids, ", "), options)
	case "switch":
		return fmt.Sprintf("switch({0: %s, 1: %s}, by = lambda v: bit(v, %d, %d))", kids[0], kids[1], p.roll, p.option%3)
	case "each", "collect":
		options, last := fmt.Sprint("max_concurrency = ", 1+p.option%2*2), "gathered"
		if p.option%3 == 0 {
			options += `, placement = "any"`
		}
		if p.kind == "collect" {
			options, last = options+`, on_error = "collect"`, "collected"
		}
		return fmt.Sprintf("[%s, each(%s, %s), %s]", w.def(name, fmt.Sprintf("return items(v, %d, %d)", p.id, p.roll)), kids[0], options, last)
	case "loop":
		return fmt.Sprintf(`[%s, loop([lambda l: l[0] | {"rest": l[1:]}, %s, lambda v: v["rest"] or leave(v)], until = lambda l: type(l) == "dict", max = 3)]`,
			w.def(name, fmt.Sprintf("return items(v, %d, %d)", p.id, p.roll)), kids[0])
	case "roll":
		options := ", undo = lambda _: None"
		if p.option%3 == 0 {
			options = ""
		}
		return fmt.Sprintf("[step(%s%s), %s, leave]", w.def(name, fmt.Sprintf("return rolled(v, %d)", p.id)), options, kids[0])
	case "try":
		if p.pay.id != 0 {
			kids[0] += ", " + w.function(name+"_pays", w.payment(p))
			kids[1] = w.function(name+"_makes_up", w.payment(p)) + ", " + kids[1]
		}
		return fmt.Sprintf(`step([%s], name = %q, on_error = {"*": [lambda e: e.input, %s]})`, kids[0], name, kids[1])
	case "undo":
		return fmt.Sprintf(`step([%s], name = %q, undo = lambda v: refund(step = %d, at = v["at"]))`, kids[0], name, p.id)
	case "placed":
		return fmt.Sprintf(`step([%s], name = %q, placement = "any")`, kids[0], name)
	}
	return w.declare(name, "workflow(%q, %s)", name, kids[0])
}

func (w *writer) statements(p *part) (lines []string) {
	name := fmt.Sprint("c", p.name)
	block := func(lines []string) []string {
		lines = append(lines, "pass")
		for i := range lines {
			lines[i] = "    " + lines[i]
		}
		return lines
	}
	tool := func(lines []string) string {
		return w.declare(name, "tool(%s, name = %q)", w.function(name+"_fn", lines), name)
	}
	switch p.kind {
	case "pay":
		return w.payment(p)
	case "trip", "look":
		return []string{fmt.Sprintf(`%s("%d " + v["at"])`, p.kind, p.id)}
	case "ping":
		return []string{`ping("")`}
	case "wait":
		return []string{`pause("wait")`}
	case "note":
		return []string{`run.result("begin", None)`}
	case "seq", "def":
		for _, k := range p.kids {
			lines = append(lines, w.statements(k)...)
		}
		return lines
	case "switch":
		test := fmt.Sprintf("if bit(v, %d, %d):", p.roll, p.option%3)
		return slices.Concat([]string{test}, block(w.statements(p.kids[1])), []string{"else:"}, block(w.statements(p.kids[0])))
	case "loop":
		head := fmt.Sprintf("for v in items(v, %d, %d):", p.id, p.roll)
		return slices.Concat([]string{head}, block(w.statements(p.kids[0])), []string{"v = leave(v)"})
	case "tool":
		return []string{tool(w.statements(p.kids[0])) + "(v)"}
	case "try":
		test := fmt.Sprintf("if not attempt(%s, v):", tool(append(w.statements(p.kids[0]), w.payment(p)...)))
		return append([]string{test}, block(append(w.payment(p), w.statements(p.kids[1])...))...)
	}
	return []string{w.declare(name, "workflow(%q, %s)", name, w.flow(p)) + "(v)"}
}
