package postgres_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/internal/pgtest"
	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/postgres"
)

func join(t *testing.T, store stores.Store, w stores.Worker) stores.Session {
	t.Helper()
	w.App = "app"
	s, err := store.Join(t.Context(), w)
	expect.OK(t, err)
	t.Cleanup(func() { _ = s.Close() })
	_, err = s.Commit(t.Context(), &stores.Commit{Cells: []stores.Change{{Space: stores.ProgramSpace(), Key: "p", Value: []byte("source")}}})
	expect.OK(t, err)
	return s
}

func TestServer(t *testing.T) {
	server := pgtest.New(t)
	for name, test := range map[string]func(*testing.T, *pgtest.Server){
		"TenStartAtOnce": tenStartAtOnce, "Refusals": refusals, "AnswersAreCut": answersAreCut, "ABadCommitFailsAlone": aBadCommitFailsAlone,
		"LargeMessagesArriveInOrder": largeMessagesArriveInOrder, "PoolerAlonePolls": poolerAlonePolls,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

func tenStartAtOnce(t *testing.T, server *pgtest.Server) {
	url := server.Database(t)
	expect.Together(t, 10, func(int) error {
		store, err := postgres.Open(t.Context(), url, postgres.Options{})
		if err != nil {
			return err
		}
		s, err := store.Join(t.Context(), stores.Worker{App: "app"})
		if err == nil {
			err = s.Close()
		}
		return errors.Join(err, store.Close())
	})
}

func refusals(t *testing.T, server *pgtest.Server) {
	altered := func(sql string) string {
		url := server.Database(t)
		open(t, url, postgres.Options{})
		expect.OK(t, pgtest.Exec(url, sql))
		return url
	}
	setting := func(s string) string {
		return altered(`DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET ` + s + `', current_database()); END $$`)
	}
	good, at := pgtest.URL(server.Addr, "postgres"), "@"+server.Addr+"/postgres"
	for url, want := range map[string]string{
		"postgres://agrun:wrong-hunter2" + at:                   "password authentication failed",
		"postgres://agrun" + at + "?password=wrong-hunter2":     "password authentication failed",
		"postgres://agrun:hunter2/x" + at:                       "cannot be read",
		"postgres://agrun:123/hunter2" + at:                     "cannot be read",
		"postgres://agrun:123?hunter2" + at:                     "cannot be read",
		"postgres://agrun:123#hunter2" + at:                     "cannot be read",
		"postgres://agrun:%hunter2" + at:                        "cannot be read",
		"postgres://agrun:hunter2" + at + "?sslmode=sometimes":  "sslmode is invalid",
		"postgres://agrun:hunter2" + at + "?pool_max_conns=x":   "pool_max_conns",
		pgtest.URL(server.Addr, "absent"):                       "create it with createdb",
		good + "&no_such_setting=1":                             "no_such_setting",
		altered("UPDATE agrun.version SET version = 999"):       "use the newer agrun",
		setting("default_transaction_isolation = serializable"): "serializable by default",
		setting("default_transaction_read_only = on"):           "read-only",
	} {
		_, err := postgres.Open(t.Context(), url, postgres.Options{})
		if text := fmt.Sprint(err, postgres.Redact(url)); !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
			t.Errorf("%s: got %q, want %q and no password", url, text, want)
		}
	}
}

// answersAreCut has each kind of call lose answers, and checks that all it did was done once.
func answersAreCut(t *testing.T, server *pgtest.Server) {
	const runs, steps = 24, 6
	proxy, ctx := server.Proxy(t), t.Context()
	s := join(t, open(t, strings.Replace(server.Database(t), server.Addr, proxy.Addr, 1), postgres.Options{}), stores.Worker{})
	create := func(id string) error {
		_, err := s.Commit(ctx, &stores.Commit{Create: []stores.Create{{Run: stores.Run{ID: id, Program: "p", Nonce: id}}}})
		return err
	}
	expect.OK(t, create("inbox"))
	proxy.Every.Store(5)
	space := stores.Space{Name: "s"}
	expect.Together(t, runs, func(i int) error {
		id := fmt.Sprint(i)
		if err := create(id); err != nil {
			return err
		}
		for seq := uint64(1); seq <= steps; {
			got, err := s.Claim(ctx, stores.Claim{Max: 1, Root: id})
			if err != nil {
				return err
			} else if len(got.Runs) == 0 { // void, after another's answer was lost
				continue
			}
			out, err := s.Commit(ctx, &stores.Commit{Update: &stores.Update{
				Run: id, Token: got.Runs[0].Token, Seq: seq, Release: &stores.Release{Status: stores.Running},
				Tries: []stores.Try{{Cells: []stores.Change{{Op: stores.Reserve, Space: space, Key: "n", Delta: 1, Limit: 1000}}}, {Close: "none"}},
			}})
			if err != nil || fmt.Sprint(out.Tries) != "[true false]" || got.Runs[0].Crashes > 0 {
				return errors.Join(err, fmt.Errorf("got %+v for %+v", out, got.Runs[0]))
			}
			if _, err := s.Commit(ctx, &stores.Commit{Mail: []stores.Mail{{Run: "inbox", Body: []byte("x")}}}); err != nil {
				return err
			}
			seq++
		}
		return nil
	})
	cells, err := s.Cells(ctx, space, stores.Range{})
	expect.OK(t, err)
	inbox, err := s.Records(ctx, "inbox", stores.Range{})
	expect.OK(t, err)
	if cells[0].Count != runs*steps || len(inbox) != runs*steps || proxy.Cuts.Load() < 10 {
		t.Errorf("after %d cuts: a count of %d and %d pieces of mail, want %d", proxy.Cuts.Load(), cells[0].Count, len(inbox), runs*steps)
	}
}

func aBadCommitFailsAlone(t *testing.T, server *pgtest.Server) {
	s := join(t, open(t, server.Database(t), postgres.Options{}), stores.Worker{})
	expect.Together(t, 40, func(i int) error {
		run := stores.Run{ID: fmt.Sprint(i), Program: "p"}
		if i%10 == 5 {
			run.Owner = "\x00"
		}
		if _, err := s.Commit(t.Context(), &stores.Commit{Create: []stores.Create{{Run: run}}}); (err != nil) != (run.Owner != "") {
			return fmt.Errorf("commit %d: %w", i, err)
		}
		return nil
	})
	if runs, err := s.Runs(t.Context(), stores.RunFilter{ID: "\xff\x00"}); len(runs) > 0 || err != nil {
		t.Errorf("an id that is not text found %v, %v", runs, err)
	}
}

func receive[T any](t *testing.T, c chan T) T {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	select {
	case v := <-c:
		return v
	case <-ctx.Done():
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func largeMessagesArriveInOrder(t *testing.T, server *pgtest.Server) {
	store, heard := open(t, server.Database(t), postgres.Options{}), make(chan []byte, 100)
	join(t, store, stores.Worker{Hear: func(m []byte) { heard <- m }})
	sender := join(t, store, stores.Worker{Hear: func([]byte) { t.Error("a session heard itself") }}).(stores.Relay)
	message := func(i int) []byte { return bytes.Repeat([]byte{0}, 1+i*i*40) }
	for i := range 50 {
		sender.Broadcast(message(i))
	}
	for i := range 50 {
		if got := receive(t, heard); !bytes.Equal(got, message(i)) {
			t.Fatalf("message %d has %d bytes", i, len(got))
		}
	}
}

func poolerAlonePolls(t *testing.T, server *pgtest.Server) {
	url, nudged := strings.Replace(server.Database(t), server.Addr, server.Pooler(t), 1), make(chan stores.Notice, 1000)
	join(t, open(t, url, postgres.Options{}), stores.Worker{Notify: func(n stores.Notice) { nudged <- n }})
	if n := receive(t, nudged); n.Kind != stores.NoticeWork {
		t.Errorf("got %v", n)
	}
}
