package main

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agrun/agrun/internal/llmtest"
)

// A soakLoad is the soak's clients and its operator.
type soakLoad struct {
	server *soakServer
	bank   *bank
	faults faults

	keyed                           atomic.Int64 // runs whose ids leave a tombstone
	turns, searches, views, unknown atomic.Int64
}

type object = map[string]any

// run begins jobs at a fixed rate, whatever becomes of them, and returns when all are done.
func (l *soakLoad) run(ctx context.Context) {
	jobs := []func(n int){l.orderByA2A, l.search, l.orderByMCP, l.converse, l.orderByWebhook, l.view, l.orderOnThePage}
	var all sync.WaitGroup
	defer all.Wait()
	tick := time.NewTicker(time.Second / soakRate)
	defer tick.Stop()
	for n := 0; ctx.Err() == nil; n++ {
		all.Go(func() { jobs[n%len(jobs)](n) })
		<-tick.C
	}
}

func orderNumber(n int) soakOrder {
	endings := []string{"ship", "refuse", "approve", "cancel"}
	return soakOrder{strconv.Itoa(n), endings[n%len(endings)]}
}

// placed books an order by its reply.
func (l *soakLoad) placed(o soakOrder, r reply, accepted bool) {
	if l.bank.expect(o, r.status == 0); r.status != 0 && !accepted {
		l.faults.add("order %s got %d %.300s", o.ID, r.status, r.Raw)
	}
}

func (l *soakLoad) orderByA2A(n int) {
	o := orderNumber(n)
	l.keyed.Add(1)
	r := l.server.insist("/a2a/execute", o.ID, object{"start": "order", "input": o})
	l.placed(o, r, r.Get("executionId").Exists())
}

func (l *soakLoad) orderByWebhook(n int) {
	o := orderNumber(n)
	l.keyed.Add(1)
	for range 2 { // as senders do
		r := l.server.insist("/hooks/order", o.ID, o)
		if r.status != http.StatusAccepted {
			l.faults.add("the delivery of order %s got %d %.300s", o.ID, r.status, r.Raw)
		}
	}
	l.bank.expect(o, false)
}

func toolCall(name string, arguments any) object {
	return object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": object{"name": name, "arguments": arguments}}
}

func (l *soakLoad) orderByMCP(n int) {
	o := orderNumber(n)
	r := l.server.call("/mcp", "", toolCall("order", o))
	l.placed(o, r, r.Get("result._meta.agrun/run.id").Exists())
}

func (l *soakLoad) orderOnThePage(n int) {
	o := orderNumber(n)
	r := l.server.call("/ui/start", "", object{"start": "order", "input": o})
	l.placed(o, r, r.Get("id").Exists())
}

func (l *soakLoad) search(n int) {
	page := n % manualPages
	r := l.server.insist("/mcp", "", toolCall("manual", object{"query": fmt.Sprintf("reset m%dx", page)}))
	if l.searches.Add(1); !strings.Contains(r.Get("result.content").Raw, fmt.Sprintf("model m%dx", page)) {
		l.faults.add("a search for page %d got %d %.300s", page, r.status, r.Raw)
	}
}

// startCountingModel has each turn call a tool, and then say how many questions it was shown.
func startCountingModel() *llmtest.Server {
	return must(llmtest.Start(llmtest.Options{Respond: func(r *llmtest.Request) (llmtest.Turn, bool) {
		if r.Step() == 0 {
			return llmtest.Turn{Calls: []llmtest.Call{{Name: "look"}}}, true
		}
		questions := 0
		for _, m := range r.Messages {
			if m.Role == "user" {
				questions++
			}
		}
		return llmtest.Turn{Text: strconv.Itoa(questions)}, true
	}}))
}

// converse has a thread of its own, which must remember each turn once, and later be pruned.
func (l *soakLoad) converse(n int) {
	question := strings.Repeat("A long question, so that a thread which stayed would show. ", 60)
	for turn := range 2 {
		l.keyed.Add(1)
		r := l.server.insist("/a2a/execute", fmt.Sprint(n, ".", turn), object{"start": "talker", "input": question, "threadId": strconv.Itoa(n)})
		if l.turns.Add(1); r.Get("output").Str != strconv.Itoa(turn+1) {
			l.faults.add("turn %d of thread %d got %d %.300s", turn+1, n, r.status, r.Raw)
		}
	}
}

func (l *soakLoad) view(int) {
	list := l.server.insist("/ui/runs?start=order", "", nil)
	if l.views.Add(1); list.status != http.StatusOK {
		l.faults.add("the list of runs got %d %.300s", list.status, list.Raw)
	} else if id := list.Get("runs.0.id").Str; id != "" {
		if r := l.server.insist("/ui/run?id="+id, "", nil); r.status != http.StatusOK {
			l.faults.add("run %s got %d %.300s", id, r.status, r.Raw)
		}
	}
}

// reload edits the app, and waits until the edit is served.
func (l *soakLoad) reload(edition int) {
	l.server.edit(edition)
	l.server.hangUp()
	for began := time.Now(); time.Since(began) < soakPatience; time.Sleep(10 * time.Millisecond) {
		if l.server.insist("/mcp", "", toolCall("edition", object{})).Get("result.structuredContent.result").Int() == int64(edition) {
			return
		}
	}
	l.faults.add("edition %d was never served", edition)
}

// operate works through the inbox, as an honest operator would.
func (l *soakLoad) operate(ctx context.Context) {
	// What a killed process sent has long reached the bank by the time that a pause is this old.
	const settled = time.Second
	for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		for _, p := range l.server.insist("/ui/inbox", "", nil).Get("pauses").Array() {
			path, id, decision := "/ui/answer", p.Get("id").Str, object{"approved": true}
			switch name := p.Get("name").Str; {
			case name == "cancel":
				path, id = "/ui/cancel", p.Get("root").Str
			case name == "approve":
			case name != "outcome-unknown":
				l.faults.add("a run paused: %.400s", p.Raw)
				continue
			case time.Since(p.Get("opened").Time()) < settled:
				continue
			default:
				l.unknown.Add(1)
				decision = object{"action": "retry"}
				if l.bank.received(strings.TrimPrefix(p.Get("payload.request").Str, "POST "+l.bank.URL)) > 0 {
					decision = object{"action": "result", "value": ""}
				}
			}
			// A cancel leaves the pause listed until its run has been worked on, so it may be sent twice.
			if r := l.server.call(path, "", object{"id": id, "value": decision}); r.status >= 400 && (path != "/ui/cancel" || r.status != http.StatusConflict) {
				l.faults.add("%s of %s got %d %.300s", path, id, r.status, r.Raw)
			}
		}
	}
}
