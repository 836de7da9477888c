package hub

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"

	"github.com/agrun/agrun/cmd/agrun/internal/snapshot"
	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib"
)

const seedApp = `
app("shop")
Order = record("Order", id = field(str, pattern = "^a"), parts = list_of("Order"), kind = one_of(enum("x"), int))
self = a2a.remote("self", url = "http://127.0.0.1:1", application = "shop", start = "w", input = Order, output = str)
w = workflow("w", input = Order, flow = [router("r", model = "openai/m", routes = {"a": self, "b": []})])
a2a.expose([w], caller = auth.anyone())
`

const seedRecord = `{"schema":1,"application":"shop","id":"a","start":"w","status":"finished","started":"2027-01-04T09:30:00Z","spend":{"total_usd":0.5,"by":{"a2a:shop":null}},` +
	`"origin":{"application":"shop","step":{"idempotencyKey":"k"}},"steps":[{"name":"r","node":"w/r","model":{"component":"r","input_hash":"h","decision":"route:a","spend":{"total_usd":1}},` +
	`"steps":[{"name":"self","effect":true,"error":{"code":"x"},"call":{"protocol":"a2a","application":"shop","start":"w","key":"k"}}]}]}`

func seedSnapshot(tb testing.TB) string {
	prog, err := interp.Load(fstest.MapFS{"app.star": {Data: []byte(seedApp)}}, "app.star", dsl.Options{Modules: stdlib.All()})
	if err != nil {
		tb.Fatal(err)
	}
	text, _ := json.Marshal(snapshot.Of(prog))
	return string(text)
}

func loadTexts(t *testing.T, dir, described, recorded string) *Hub {
	s, r := filepath.Join(dir, "s.json"), filepath.Join(dir, "r.jsonl")
	if err := errors.Join(os.WriteFile(s, []byte(described), 0o600), os.WriteFile(r, []byte(recorded), 0o600)); err != nil {
		t.Fatal(err)
	}
	h, err := Load(s, r, false)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// Any snapshot and any records are loaded or named as damaged, and the result can be shown.
func FuzzLoad(f *testing.F) {
	described, dir := seedSnapshot(f), f.TempDir()
	f.Add(described, seedRecord+"\n"+strings.Replace(seedRecord, `"id":"a"`, `"id":"b"`, 1))
	f.Add(`{"schema":1,"application":{"name":"shop"},"components":[null],"exports":[null],"imports":[null]}`, strings.Replace(seedRecord, `"steps":[`, `"steps":[null,`, 2))
	f.Fuzz(func(t *testing.T, described, recorded string) {
		h := loadTexts(t, dir, described, recorded)
		if _, err := json.Marshal(h); err != nil || h.Text() == "" || h.Traces > h.Runs {
			t.Fatalf("got %+v, %v", h, err)
		}
		if strings.HasPrefix(recorded, "{") && h.Runs+h.Damaged == 0 {
			t.Fatal("a line was dropped in silence")
		}
	})
}

func TestFilesAsShellsSaveThem(t *testing.T) {
	utf16 := func(text string) string {
		text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		return text
	}
	described, second := utf16(seedSnapshot(t)), strings.Replace(seedRecord, `"id":"a"`, `"id":"b"`, 1)
	for _, recorded := range []string{utf16(seedRecord + "\r\n" + second + "\r\n"), "\ufeff" + seedRecord + "\r\r\ufeff" + second} {
		if h := loadTexts(t, t.TempDir(), described, recorded); h.Runs != 2 || h.Damaged != 0 || len(h.Contracts) != 1 {
			t.Errorf("got %+v", h)
		}
	}
}
