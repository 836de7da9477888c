package link

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"
)

// listingTime is how long a list of tools is trusted. Not every server says when it changes.
const listingTime = time.Minute

const maxPages = 10_000

type listing struct {
	at     time.Time
	tools  []gjson.Result
	byName map[string]gjson.Result
}

// List gives the items under field of every page of a list method.
func (p *Pool) List(ctx context.Context, a *Address, method, field string) ([]gjson.Result, error) {
	return with(ctx, p, a, func(c *conn) ([]gjson.Result, error) { return c.list(ctx, method, field) })
}

func (c *conn) list(ctx context.Context, method, field string) (items []gjson.Result, _ error) {
	r, size, seen := &Request{Method: method, Params: map[string]any{}}, 0, map[string]bool{}
	for {
		reply, err := c.send(ctx, r)
		if err != nil {
			return nil, err
		}
		if size += len(reply.Result); size > c.pool.engine.Limits().ValueSize {
			return nil, &Error{Message: fmt.Sprintf("its list is larger than %d bytes", c.pool.engine.Limits().ValueSize), TooLarge: true}
		}
		items = append(items, gjson.GetBytes(reply.Result, field).Array()...)
		next := gjson.GetBytes(reply.Result, "nextCursor").Str
		if next == "" {
			return items, nil
		}
		if seen[next] || len(seen) >= maxPages {
			return nil, &Error{Message: "its list has no last page"}
		}
		seen[next], r.Params["cursor"] = true, next
	}
}

// Tools gives a server's tools that have a name, or the one of a name. The list is
// read again if it is old or lacks that name; if it still does, all are given.
func (p *Pool) Tools(ctx context.Context, a *Address, name string) ([]gjson.Result, error) {
	return with(ctx, p, a, func(c *conn) ([]gjson.Result, error) {
		c.mu.Lock()
		l := c.listing
		c.mu.Unlock()
		if l == nil || time.Since(l.at) > listingTime || name != "" && !l.byName[name].Exists() {
			all, err := c.list(ctx, string(mcp.MethodToolsList), "tools")
			if err != nil {
				return nil, err
			}
			l = &listing{at: time.Now(), byName: map[string]gjson.Result{}}
			for _, t := range all {
				if name := t.Get("name").Str; name != "" && !l.byName[name].Exists() {
					l.tools, l.byName[name] = append(l.tools, t), t
				}
			}
			c.mu.Lock()
			c.listing = l
			c.mu.Unlock()
		}
		if t, found := l.byName[name]; found {
			return []gjson.Result{t}, nil
		}
		return l.tools, nil
	})
}

// argumentHeaders gives the headers in which a tool asks to have some of its arguments repeated.
func (c *conn) argumentHeaders(name string, params json.RawMessage) map[string]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listing == nil || !c.listing.byName[name].Exists() {
		return nil
	}
	return mcp.GenerateParamHeaders(&mcp.Tool{Name: name, RawInputSchema: json.RawMessage(c.listing.byName[name].Get("inputSchema").Raw)}, params)
}
