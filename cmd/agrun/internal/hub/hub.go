// Package hub puts the snapshots and the records of a mesh together: who calls whom,
// each request's way through the services, who depends on a contract, and which model
// steps could be plain code.
//
// It reads files alone. Judging contracts is left to package federation, and drawing
// to package page.
package hub

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"

	"github.com/agrun/agrun/cmd/agrun/internal/federation"
	"github.com/agrun/agrun/cmd/agrun/internal/snapshot"
	"github.com/agrun/agrun/internal/page"
)

// A Hub is a mesh as its files stood when they were read.
type Hub struct {
	Runs   int `json:"runs"`
	Traces int `json:"traces"` // runs that hang under no other
	// Orphans counts the runs that a peer began with a call that is in no record.
	Orphans      int                  `json:"orphans"`
	Applications []*Application       `json:"applications"`
	Links        []*Link              `json:"links"`
	Contracts    []*Contract          `json:"contracts"`
	Problems     []federation.Problem `json:"problems"`
	Radar        []*ModelStep         `json:"radar"`
	// Damage names the first of the Damaged files and lines, which were left out.
	Damage  []string `json:"damage"`
	Damaged int      `json:"damaged"`

	runs   []*run
	chunks [][]byte // the runs' rows, packed
}

const maxDamage = 100

// Load reads snapshots and records, each a file or a folder. What is damaged is noted,
// and the rest is loaded. With traces, it keeps what [Hub.Parts] needs.
func Load(snapshots, records string, traces bool) (*Hub, error) {
	h := &Hub{Damage: []string{}}
	for _, path := range []string{snapshots, records} {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return nil, errors.New("there is no file or folder " + path)
		}
	}
	described, err := snapshot.ReadAll(snapshots)
	if joined, ok := err.(interface{ Unwrap() []error }); ok { //nolint:errorlint // only the outermost is a list of files
		for _, err := range joined.Unwrap() {
			h.damage(err.Error())
		}
	} else if err != nil {
		h.damage(err.Error())
	}
	if err := h.read(records, traces); err != nil {
		return nil, err
	}
	f := federation.New(described)
	h.stitch()
	h.survey(f)
	h.Radar = radar(f, h.runs)
	return h, nil
}

func (h *Hub) damage(text string) {
	if h.Damaged++; h.Damaged <= maxDamage {
		h.Damage = append(h.Damage, text)
	}
}

// stitch hangs each run under the call whose key is that of its origin.
func (h *Hub) stitch() {
	type place struct{ run, call int }
	calls := map[[2]string]place{}
	for i, r := range h.runs {
		for j, c := range r.calls {
			if c.Key != "" {
				calls[[2]string{r.app, c.Key}] = place{i, j}
			}
		}
	}
	for i, r := range h.runs {
		r.parent = -1
		if at, ok := calls[[2]string{r.caller, r.key}]; ok && at.run != i {
			c := &h.runs[at.run].calls[at.call]
			r.parent, r.row, c.answered = at.run, c.row, true
			continue
		}
		if h.Traces++; r.caller != "" {
			h.Orphans++
		}
	}
	h.Runs = len(h.runs)
}

// Parts gives the data of the hub's views. A view unpacks only the parts that it needs,
// so a page of any size opens at once.
func (h *Hub) Parts() []page.Part {
	index := make([][]any, len(h.runs))
	for i, r := range h.runs {
		// The order is that of Listed in the page's sources.
		index[i] = []any{r.id, r.app, r.start, r.status, r.started.UnixMicro(), r.took, r.spend, r.chunk, r.slot, r.parent, r.row, r.caller, r.code}
	}
	parts := []page.Part{{Name: "hub", Data: pack(nil, h)}, {Name: "runs", Data: pack(nil, index)}}
	for i, chunk := range h.chunks {
		parts = append(parts, page.Part{Name: strconv.Itoa(i), Data: chunk})
	}
	return parts
}

// WriteHTML writes the hub as one file that needs no other.
func (h *Hub) WriteHTML(w io.Writer) error { return page.HubFile.Write(w, h.Parts()) }

// pack gives v as gzipped JSON. It reuses z, if there is one.
func pack(z *gzip.Writer, v any) []byte {
	var packed bytes.Buffer
	if z == nil {
		z = newPacker()
	}
	z.Reset(&packed)
	if err := errors.Join(json.NewEncoder(z).Encode(v), z.Close()); err != nil {
		panic(err) // our own types, into memory
	}
	return bytes.Clone(packed.Bytes())
}

func newPacker() *gzip.Writer {
	z, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return z
}
