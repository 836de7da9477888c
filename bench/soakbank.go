package main

import (
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"
)

// A bank counts the writes that it receives, and knows which it should have.
type bank struct {
	*httptest.Server
	mu     sync.Mutex
	counts map[string]int // by path
	orders []placedOrder
}

// A soakOrder is the input of the soak's workflow.
type soakOrder struct {
	ID     string `json:"id"`
	Ending string `json:"ending"`
}

// A placedOrder is doubtful if the server died before it answered, and the request
// had no key by which to send it again.
type placedOrder struct {
	soakOrder
	doubtful bool
}

func newBank() *bank {
	b := &bank{counts: map[string]int{}}
	b.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		b.mu.Lock()
		b.counts[r.URL.Path]++
		b.mu.Unlock()
		time.Sleep(rand.N(40 * time.Millisecond))
	}))
	return b
}

func (b *bank) received(path string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.counts[path]
}

func (b *bank) expect(o soakOrder, doubtful bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.orders = append(b.orders, placedOrder{o, doubtful})
}

// audit checks that each order was paid once, and then shipped or refunded once.
func (b *bank) audit() error {
	var wrong faults
	for _, o := range b.orders {
		got := [...]int{b.received("/pay/" + o.ID), b.received("/ship/" + o.ID), b.received("/refund/" + o.ID)}
		want := [...]int{1, 1, 0}
		if o.Ending == "refuse" || o.Ending == "cancel" {
			want = [...]int{1, 0, 1}
		}
		if got != want && (!o.doubtful || got != [3]int{}) {
			wrong.add("order %s (%s) was paid %d times, shipped %d and refunded %d", o.ID, o.Ending, got[0], got[1], got[2])
		}
	}
	return wrong.err()
}
