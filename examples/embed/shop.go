package main

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/rag"
)

// A shop stands for what the service already has: its ledger and its help articles.
type shop struct {
	articles []rag.Hit

	mu      sync.Mutex
	credits map[string]Credit // by idempotency key
}

func newShop() *shop {
	return &shop{credits: map[string]Credit{}, articles: []rag.Hit{
		{Source: "help/returns", Text: "Unused items can be returned within 30 days."},
		{Source: "help/shipping", Text: "Parcels leave the warehouse on weekdays."},
	}}
}

// A CreditRequest is the tool's input. Scripts see it as a record with these JSON names.
type CreditRequest struct {
	OrderID string `json:"order_id" doc:"The order to credit"`
	Cents   int    `json:"cents"`
}

// A Credit is the tool's output.
type Credit struct {
	Number string `json:"number"`
	Cents  int    `json:"cents"`
}

// issueCredit is idempotent: a call that is made again, as after a crash, has the same key.
func (s *shop) issueCredit(ctx context.Context, r CreditRequest) (Credit, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := interp.IdempotencyKey(ctx)
	if _, made := s.credits[key]; !made {
		s.credits[key] = Credit{Number: fmt.Sprintf("%s-%d", r.OrderID, len(s.credits)+1), Cents: r.Cents}
	}
	return s.credits[key], nil
}

// Retrieve implements [rag.Connector].
func (s *shop) Retrieve(_ context.Context, query string, topK int) (found rag.Retrieval, _ error) {
	for _, article := range s.articles {
		if strings.Contains(strings.ToLower(article.Text), strings.ToLower(query)) && len(found.Hits) < topK {
			found.Hits = append(found.Hits, article)
		}
	}
	return found, nil
}
