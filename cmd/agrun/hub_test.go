package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestHubShowsNamesAsTextAndFollowsItsFiles(t *testing.T) {
	tab, s := openTab(t), newSite(t, "")
	record := func(id string) string {
		return fmt.Sprintf(`{"schema": 1, "application": %q, "id": %q, "start": "w", "status": "finished", "steps": [`+
			`{"name": %[1]q, "kind": "a2a.call", "status": "finished", "call": {"application": "silent", "key": "k"}}]}`, markup, id)
	}
	lines := record("one") + "\n{oops\n"
	s.save("records.jsonl", lines)
	s.save("snapshots/none.txt", "")
	if p := s.start("", "hub", "show", "snapshots", "records.jsonl", "--html", "hub.html"); p.status() != 0 {
		t.Fatal(p.stderr.String())
	}
	served := s.start("", "hub", "ui", "snapshots", "records.jsonl", "--listen", "127.0.0.1:0").address("listening on")
	for _, url := range []string{"file://" + filepath.Join(s.dir, "hub.html"), served + "/"} {
		tab.Go(url)
		tab.See(".alert", "records.jsonl:2")
		staysText(t, tab, ".list")
		tab.Click(`nav [aria-label=Traces]`)
		tab.Click(`.cover[href*="id=one"]`)
		staysText(t, tab, ".timeline")
		tab.See(".row[data-status=missing]", "silent")
		// The policy would stop markup that did get in.
		if got := tab.Eval(`(() => { try { document.body.innerHTML = "<i>" } catch { return "stopped" } })()`); got != "stopped" {
			t.Errorf("%s has no policy against markup from strings", url)
		}
	}
	tab.Click(`nav [aria-label=Traces]`)
	s.save("records.jsonl", lines+record("two"))
	tab.See(".list", "two")
}

func TestHubFollowsAnOrderThroughTheMeshExample(t *testing.T) {
	tab, s := openTab(t), newSite(t, "")
	if err := os.CopyFS(s.dir, os.DirFS("../../examples/mesh")); err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(filepath.Join(s.dir, ".artifacts")); err != nil {
		t.Fatal(err)
	}
	example := exec.Command("sh", filepath.Join(s.dir, "run.sh"))
	example.Env = append(os.Environ(), s.env...)
	if out, err := example.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	tab.Go(s.start("", "hub", "ui", "federation", ".artifacts/records.jsonl", "--listen", "127.0.0.1:0").address("listening on"))
	tab.Click(`.box[data-node=catalogue]`)
	tab.See(".lead", "3 requests")
	tab.Click(`tr:last-child .cover`) // the oldest
	tab.See(".timeline", "")
	const services = `[...document.querySelectorAll(".row.begins")].map(r => r.querySelector(".service").textContent + " " + r.dataset.status)`
	if got := tab.Eval(services); got != "gateway finished,catalogue finished,billing finished" {
		t.Errorf("the order went through %s", got)
	}
	tab.Click(`nav [aria-label=Contracts]`)
	tab.Click(`.choice[href*="app=catalogue"]`)
	tab.See(".panel:has(.canvas)", "Blast radius of catalogue/")
	tab.See(".panel .list", "billing")
}
