package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agrun/agrun/internal/pgtest"
)

// What a newer release wrote is refused by name, and its run is left for that release to finish.
func TestNewerFormatsAreRefused(t *testing.T) {
	const source = `app("formats")
workflow("main", [lambda _: kv.set("k", "kept"), lambda _: pause("go").approved, lambda _: kv.get("k")]) # edition %d`
	server := pgtest.New(t)
	for want, change := range map[string]string{
		"its schema is version":                  `UPDATE agrun.version SET version = version + %d`,
		"has journal format 2":                   `UPDATE agrun.records SET value = set_byte(value, 2, get_byte(value, 2) + %d) WHERE head = 's'`,
		"the stored program has format 2":        `UPDATE agrun.cells SET value = set_byte(value, 0, get_byte(value, 0) + %d) WHERE space = 'program'`,
		`the row "k" of the table kv has format`: `UPDATE agrun.cells SET value = set_byte(value, 0, get_byte(value, 0) + %d) WHERE space = 'table/kv'`,
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel() // a run that was given back waits some seconds
			url := server.Database(t)
			shift := func(by int) {
				if err := pgtest.Exec(url, fmt.Sprintf(change, by)); err != nil {
					t.Fatal(err)
				}
			}
			first := newSite(t, fmt.Sprintf(source, 1)).onPostgres(url)
			if p := first.start("", "app.star", "--id", "r"); p.status() != exitPaused {
				t.Fatal(&p.stderr)
			}
			s, answer := first.elsewhere(fmt.Sprintf(source, 2)), []string{"runs", "resume", "r", "--decision", `{"approved": true}`}
			shift(+1)
			if p := s.start("", answer...); p.status() == 0 || !strings.Contains(p.stderr.String(), want) {
				t.Fatalf("got %s%s", &p.stdout, &p.stderr)
			}
			shift(-1)
			s.start("", "runs", "resume", "r", "--decision", `{"action": "retry"}`).status() // a program that cannot be loaded pauses its run
			if run, _ := s.drive(func(args ...string) *process { return s.start("", args...) }); string(run.Output) != `"kept"` {
				t.Fatalf("the run gave %s", run.Output)
			}
		})
	}
}
