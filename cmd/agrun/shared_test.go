package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/agrun/agrun/internal/expect"
)

func TestTwentyAnswersResumeOnce(t *testing.T) {
	s := newSite(t, `url = env("URL")
def ask(_):
    reason = pause("manager").reason
    http.post(url + "/paid")
    return reason
workflow("main", ask)`)
	first := s.start("", "app.star", "--json")
	first.status()
	pause := first.printed().Pauses[0].ID

	var answers []*process
	for i := range 20 {
		answers = append(answers, s.start("", "runs", "resume", pause, "--decision", fmt.Sprintf(`{"approved": true, "reason": "%d"}`, i)))
	}
	winners := 0
	for i, p := range answers {
		switch status := p.status(); {
		case status == 0 && p.stdout.String() == fmt.Sprintln(i):
			winners++
		case status != exitFailed || !strings.Contains(p.stderr.String(), "no longer open"):
			t.Errorf("answer %d exited with %d:\n%s%s", i, status, &p.stdout, &p.stderr)
		}
	}
	if winners != 1 || s.world.total() != 1 {
		t.Errorf("%d answers won, and %d payments were made", winners, s.world.total())
	}
}

// The first worker holds the state file, and dies with children in every state.
func TestHolderDiesAmongPlacedChildren(t *testing.T) {
	const children = 1000
	s := newSite(t, fmt.Sprintf(`url = env("URL")
def work(n):
    run.charge(0.001)
    http.post("%%s/%%d" %% (url, n), idempotent = True)
    return n
workflow("main", [lambda _: list(range(%d)), each(workflow("child", work), placement = "any", max_concurrency = 32)])`, children))
	holder := s.startWorker()
	s.startWorker()
	var once sync.Once
	s.world.onWrite(func(string) {
		if s.world.total() > children/2 {
			once.Do(func() { _ = holder.Process.Kill() })
		}
	})
	p := s.start("", "app.star", "--json")
	if status := p.status(); status != 0 || holder.status() != killed {
		t.Fatalf("the run exited with %d:\n%s", status, &p.stderr)
	}
	run := p.printed()
	var results []int
	if err := json.Unmarshal(run.Output, &results); err != nil || len(results) != children || run.Spend.Total != 1 {
		t.Fatalf("got %d results for $%v: %v", len(results), run.Spend.Total, err)
	}
	for n, result := range results {
		if keys := s.world.sent(fmt.Sprint("/", n)); result != n || len(keys) > 2 || len(slices.Compact(slices.Clone(keys))) != 1 {
			t.Errorf("child %d gave %d, and wrote with the keys %q", n, result, keys)
		}
	}
}

func (s *site) startWorker(args ...string) *process {
	p := s.start("", append([]string{"worker"}, args...)...)
	expect.Eventually(s.t, "the worker is ready", func() bool { return strings.Contains(p.stderr.String(), "worker ready") })
	return p
}
