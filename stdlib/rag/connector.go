package rag

import (
	"context"
	"errors"
	"strconv"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
)

// A Connector is a knowledge base written in Go. It is called from many
// goroutines, and must return soon after its context ends.
//
// An error fails the step as rag.unavailable, which a step's retry tries again.
// A *dsl.Error or an *interp.Failure is passed on as it is.
type Connector interface {
	Retrieve(ctx context.Context, query string, topK int) (Retrieval, error)
}

// An Indexer is a Connector with work to do for `agrun rag index`. Index must be
// safe to run again.
type Indexer interface {
	Index(ctx context.Context) error
}

// A Retrieval is a Connector's answer.
type Retrieval struct {
	Hits []Hit // best first
	// Cost is charged under rag:<name>, even beside an error.
	Cost dsl.Money
}

// Connect returns a module that predeclares a Connector under a name, for an app
// to give to rag as retrieve. maxCost is the most that one retrieval costs, and is
// reserved in every budget before each.
func Connect(name string, c Connector, maxCost dsl.Money) dsl.Module {
	doc := "A connector, to give to `rag` as `retrieve`."
	return dsl.Module{Name: name, Doc: doc, Builtins: []*dsl.Builtin{{Name: name, Doc: doc, Value: &connector{c, name, maxCost}}}}
}

// connector is a Connector as a Starlark value.
type connector struct {
	Connector
	name    string
	maxCost dsl.Money
}

func (c *connector) String() string        { return "<connector " + c.name + ">" }
func (c *connector) Type() string          { return "connector" }
func (c *connector) Freeze()               {}
func (c *connector) Truth() starlark.Bool  { return true }
func (c *connector) Hash() (uint32, error) { return starlark.String(c.name).Hash() }

func (b *Base) askConnector(c *interp.Context, query string, topK int) (starlark.Value, error) {
	effect := b.effect(query, topK)
	effect.Ledger, effect.Cost = kind+":"+b.Name, b.connector.maxCost
	effect.Run = func(a *interp.Attempt) (starlark.Value, error) {
		r, err := b.connector.Retrieve(a, query, topK)
		if err == nil || r.Cost > 0 {
			a.Charge(max(r.Cost, 0))
		}
		if err != nil {
			return nil, b.failure(a, err)
		}
		return hitList(r.Hits[:min(len(r.Hits), topK)]), nil
	}
	return c.Do(effect)
}

// askFunction calls a Starlark connector, whose own effects are journalled.
func (b *Base) askFunction(c *interp.Context, query string, topK int) (starlark.Value, error) {
	returned, err := c.Apply(b.retrieve, starlark.String(query), starlark.MakeInt(topK))
	if err != nil {
		return nil, err
	}
	hits, err := hitsOf(returned, topK)
	if err != nil {
		return nil, dsl.Errorf("output.invalid", "what %s returned for %s: %v", b.retrieve.Name(), b.Name, err)
	}
	return hitList(hits), nil
}

func (b *Base) indexer() Indexer {
	if b.connector == nil {
		return nil
	}
	indexer, _ := b.connector.Connector.(Indexer)
	return indexer
}

// CanIndex reports whether [Handle.Index] has anything to do.
func (b *Base) CanIndex() bool { return b.Folder != "" || b.index != nil || b.indexer() != nil }

func (b *Base) runIndex(c *interp.Context) (err error) {
	if b.index != nil {
		_, err = c.Apply(b.index)
	} else if indexer := b.indexer(); indexer != nil {
		_, err = c.Do(interp.Effect{
			Kind: "rag.index", Label: "index " + b.Name, Args: b.Name, Write: true, Repeatable: true,
			Run: func(a *interp.Attempt) (starlark.Value, error) { return starlark.None, b.failure(a, indexer.Index(a)) },
		})
	}
	return err
}

func (b *Base) effect(query string, topK int) interp.Effect {
	return interp.Effect{Kind: "rag.search", Label: "search " + b.Name, Args: b.Name + "\x00" + strconv.Itoa(topK) + "\x00" + query}
}

func (b *Base) failure(ctx context.Context, err error) error {
	if _, coded := errors.AsType[*dsl.Error](err); coded || err == nil {
		return err
	}
	return &interp.Failure{Err: dsl.Errorf("rag.unavailable", "%s: %v", b.Name, err), Transient: true, MayHaveArrived: ctx.Err() != nil}
}
