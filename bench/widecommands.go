package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/agrun/agrun/internal/pgtest"
)

func (w *wide) commands(postgres *pgtest.Server) {
	command := func(args ...string) { w.time(strings.Join(args, " "), func() { w.do(0, args...) }) }
	begin := func(start string, status int) func() string {
		return func() string {
			id := fmt.Sprint("r", w.serial.Add(1))
			w.do(status, "app.star", "--start", start, "--input", "@order.json", "--id", id)
			return id
		}
	}
	// on times a command of `runs` on a run that was just begun.
	on := func(start string, begun int, verb string, status int, args ...string) {
		w.timeOn("runs "+verb, begin(start, begun), func(id string) { w.do(status, append([]string{"runs", verb, id}, args...)...) })
	}
	w.time("run", func() { begin("total", 0)() })
	w.time("run, a write for each line", func() { begin("by_line", 0)() })
	w.time("chat, one turn", func() {
		chat := w.command("chat")
		chat.Stdin = strings.NewReader("Where is my parcel?\n")
		if out := string(must(chat.Output())); !strings.Contains(out, "on its way") {
			log.Panicf("chat said %s", out)
		}
	})
	w.time("mcp, one call", func() {
		server := w.command("mcp")
		server.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"total","arguments":` + w.order + "}}\n")
		if out := string(must(server.Output())); !strings.Contains(out, "cents") {
			log.Panicf("mcp said %s", out)
		}
	})
	w.time("serve, until it listens", func() { w.listen(w.command("serve", "--listen", "127.0.0.1:0")).stop() })
	command("runs", "list")
	command("runs", "list", "--status", "paused")
	command("runs", "list", "--start", "ship")
	command("runs", "list", "--json")
	on("by_line", 0, "show", 0)
	on("approve", 3, "resume", 0, "--decision", `{"approved": true}`)
	on("ship", 3, "signal", 0, "parcel", `"P1"`)
	on("approve", 3, "cancel", 0)
	on("broken", 1, "retry", 1)
	w.time("rag search", func() { w.do(0, "rag", "search", "notes", w.question) })
	w.time("rag index, nothing changed", func() { w.do(0, "rag", "index") })
	command("check")
	command("fmt", "--check")
	command("describe", "--svg")
	command("doc", "workflow")
	command("keygen", "--json")
	w.timeOn("init", w.dir, func(dir string) { w.do(0, "init", dir) })
	w.timeOn("test", func() string { dir := w.dir(); w.do(0, "init", dir); return dir }, func(dir string) { w.do(0, "test", dir) })

	snapshots, records := w.dir(), w.dir()
	check(os.WriteFile(filepath.Join(snapshots, "wide.json"), []byte(w.do(0, "describe", "--json")), 0o600))
	w.time("check --federation", func() { w.do(0, "check", "--federation", snapshots) })
	w.once("records export", func() { w.do(0, "records", "export", "--all-tenants", "--out", filepath.Join(records, "wide.jsonl")) })
	w.once("hub show", func() { w.do(0, "hub", "show", snapshots, records, "--html", filepath.Join(w.dir(), "hub.html")) })
	w.time("runs prune, nothing due", func() { w.do(0, "runs", "prune") })
	if !strings.HasPrefix(w.state, "postgres") {
		copied := w.dir()
		w.once("runs backup", func() { w.do(0, "runs", "backup", filepath.Join(copied, "state.db")) })
		database := must(postgres.NewDatabase())
		w.once("runs migrate", func() { w.do(0, "runs", "migrate", "--state", copied, "--to", database) })
	}
	w.once("runs prune, all that ended", func() { w.do(0, "runs", "prune", "--older-than", "1ms") })
}
