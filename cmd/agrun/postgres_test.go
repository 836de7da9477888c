package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/internal/pgtest"
)

// onPostgres moves a site's state to a database, with the given URL.
func (s *site) onPostgres(url string) *site {
	s.env = append(s.env, "AGRUN_STATE="+url, ownDatabaseVariable+"=1")
	return s
}

// elsewhere gives the site as another machine has it, where no lock file tells of a death.
func (s *site) elsewhere(source string) *site {
	other := newSite(s.t, source)
	other.world, other.env = s.world, slices.Clone(s.env)
	return other
}

func queryNumber(t *testing.T, url, sql string) (n int) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err == nil {
		defer conn.Close(context.Background()) //nolint:errcheck // it only read
		err = conn.QueryRow(t.Context(), sql).Scan(&n)
	}
	if err != nil {
		t.Fatal(err)
	}
	return n
}

// Each child makes a safe write that names its worker, and then one that must not be repeated.
const sharedApp = `app("shared")
url, worker = env("URL"), secret("WORKER")
def work(n):
    run.charge(0.001)
    http.post(url + "/by/" + worker, idempotent = True)
    http.post("%%s/pay/%%d" %% (url, n))
    return n
workflow("main", [lambda _: list(range(%d)), each(workflow("child", work), placement = "any", max_concurrency = 48)])`

// finishShared answers the pauses of sharedApp's run "r" as an honest operator
// would, and checks that each child was paid for and recorded once.
func finishShared(s *site, children int, first *process) (asked int) {
	s.t.Helper()
	for p := first; p.status() != 0; p = s.start("WORKER=command", "app.star", "--id", "r", "--json") {
		if p.ProcessState.ExitCode() != exitPaused {
			s.t.Fatalf("the run failed:\n%s%s", &p.stdout, &p.stderr)
		}
		for _, pause := range p.printed().Pauses {
			var payload struct{ Request string }
			_ = json.Unmarshal(pause.Payload, &payload)
			decision := `{"action": "retry"}`
			if len(s.world.sent(strings.TrimPrefix(payload.Request, "POST "+s.world.URL))) > 0 {
				decision = `{"action": "result", "value": "ok"}`
			}
			asked++
			s.start("WORKER=command", "runs", "resume", pause.ID, "--decision", decision).status()
		}
	}
	p := s.start("WORKER=command", "runs", "show", "r", "--json")
	p.status()
	run := p.printed()
	var results []int
	if err := json.Unmarshal(run.Output, &results); err != nil || len(results) != children || run.Spend.Total != float64(children)/1000 {
		s.t.Fatalf("got %d results for $%v: %v", len(results), run.Spend.Total, err)
	}
	for n, result := range results {
		if paid := len(s.world.sent(fmt.Sprint("/pay/", n))); result != n || paid != 1 {
			s.t.Errorf("child %d gave %d, and paid %d times", n, result, paid)
		}
	}
	return asked
}

func (s *site) namedWorker(name, source string, args ...string) *process {
	machine := s.elsewhere(source)
	machine.env = append(machine.env, "WORKER="+name)
	return machine.startWorker(args...)
}

// leaveToWorkers starts the run "r", and stops the command once the workers have it.
func (s *site) leaveToWorkers() {
	p := s.start("WORKER=command", "app.star", "--id", "r")
	expect.Eventually(s.t, "the run has begun", func() bool { return s.world.total() > 0 })
	_ = p.Process.Signal(syscall.SIGTERM)
	p.status()
}

func TestPostgresWorkersKilledAndFrozen(t *testing.T) {
	const children = 5000
	url, source := pgtest.New(t).Database(t), fmt.Sprintf(sharedApp, children)
	s := newSite(t, source).onPostgres(url)
	workers := map[string]*process{}
	for _, name := range []string{"killed", "frozen", "steady"} {
		workers[name] = s.namedWorker(name, source, "--lease", "3s", "--slots", "16")
	}
	s.leaveToWorkers()
	expect.Eventually(t, "half is done", func() bool { return s.world.total() > children })
	for name := range workers {
		share := len(s.world.sent("/by/" + name))
		if t.Logf("%s did %d of the first %d", name, share, children/2); share < children/2/5 {
			t.Errorf("%s did less than its part", name)
		}
	}

	// Each stops with a request of its own in flight, so it surely holds a lease.
	var kill, freeze sync.Once
	var stopped atomic.Int32
	s.world.onWrite(func(path string) {
		switch path {
		case "/by/killed":
			kill.Do(func() { _ = workers["killed"].Process.Kill(); stopped.Add(1) })
		case "/by/frozen":
			freeze.Do(func() { _ = workers["frozen"].Process.Signal(syscall.SIGSTOP); stopped.Add(1) })
		}
	})
	expect.Eventually(t, "both have stopped", func() bool { return stopped.Load() == 2 })
	const live = `SELECT count(*) FROM agrun.workers`
	expect.Eventually(t, "their leases are over", func() bool { return queryNumber(t, url, live) == 1 })

	// From here on, a commit under a lease that was taken away would be counted.
	err := pgtest.Exec(url, `CREATE TABLE stale (id text);
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO stale VALUES (NEW.id); RETURN NULL; END $$;
		CREATE TRIGGER note AFTER UPDATE OF seq ON agrun.runs FOR EACH ROW
			WHEN (OLD.holder IS NULL OR NEW.seq <> OLD.seq + 1) EXECUTE FUNCTION note()`)
	if err != nil {
		t.Fatal(err)
	}
	before := len(s.world.sent("/by/frozen"))
	_ = workers["frozen"].Process.Signal(syscall.SIGCONT)
	expect.Eventually(t, "the thawed worker has joined again", func() bool { return queryNumber(t, url, live) == 2 })
	asked := finishShared(s, children, s.start("WORKER=command", "app.star", "--id", "r", "--json"))
	t.Logf("%d outcomes were unknown; the thawed worker went on to %d children", asked, len(s.world.sent("/by/frozen"))-before)
	if n := queryNumber(t, url, `SELECT count(*) FROM stale`); n > 0 {
		t.Errorf("%d commits were made without a lease", n)
	}
	if n := queryNumber(t, url, `SELECT mail FROM agrun.runs WHERE id = 'r'`); n < children || n > children+asked {
		t.Errorf("the parent got %d reports from %d children, of which %d paused", n, children, asked)
	}
}

func TestPostgresRestartsAndCutsAnswers(t *testing.T) {
	const children = 1500
	server := pgtest.New(t)
	proxy, direct, source := server.Proxy(t), server.Database(t), fmt.Sprintf(sharedApp, children)
	s := newSite(t, source).onPostgres(strings.Replace(direct, server.Addr, proxy.Addr, 1))
	workers := []*process{s.namedWorker("one", source), s.namedWorker("two", source)}
	s.leaveToWorkers()
	proxy.Every.Store(40)
	for _, writes := range []int{children / 2, children} {
		expect.Eventually(t, "more is done", func() bool { return s.world.total() > writes })
		server.Crash()
		if err := server.Resume(); err != nil {
			t.Fatal(err)
		}
	}
	expect.Eventually(t, "the workers have finished it by themselves", func() bool {
		return s.world.total() >= 2*children && queryNumber(t, direct, `SELECT count(*) FROM agrun.runs WHERE status <> 'finished'`) == 0
	})
	proxy.Every.Store(0)
	asked := finishShared(s, children, s.start("WORKER=command", "app.star", "--id", "r", "--json"))
	if t.Logf("%d answers were cut", proxy.Cuts.Load()); asked > 0 || s.world.total() != 2*children || proxy.Cuts.Load() < 10 {
		t.Errorf("%d writes and %d questions for %d children", s.world.total(), asked, children)
	}
	if n := queryNumber(t, direct, `SELECT mail FROM agrun.runs WHERE id = 'r'`); n != children {
		t.Errorf("the parent got %d reports", n)
	}
	for _, w := range workers {
		if log := w.stderr.String(); !strings.Contains(log, "connected to PostgreSQL again") || strings.Contains(log, pgtest.Password) {
			t.Errorf("a worker logged:\n%s", log)
		}
	}
}

func TestPostgresBudgetHoldsAcrossWorkers(t *testing.T) {
	const source = `app("thrifty")
url, worker = env("URL"), secret("WORKER")
def work(n):
    run.charge(0.01)
    http.post(url + "/by/" + worker)
budget(2, per = "app")
workflow("main", [lambda _: list(range(600)), each(workflow("child", work), placement = "any", max_concurrency = 48, on_error = "collect")])`
	server := pgtest.New(t)
	url := server.Database(t)
	s := newSite(t, source).onPostgres(strings.Replace(url, server.Addr, server.Pooler(t), 1))
	s.env = append(s.env, "AGRUN_LISTEN_URL="+url)
	names := []string{"a", "b", "c"}
	for _, name := range names {
		s.namedWorker(name, source, "--slots", "8")
	}
	p := s.start("WORKER=command", "app.star", "--json")
	if p.status(); !strings.Contains(p.stdout.String(), "limit.budget") {
		t.Fatalf("the budget stopped nothing:\n%s%s", &p.stdout, &p.stderr)
	}
	busy := slices.DeleteFunc(names, func(name string) bool { return len(s.world.sent("/by/"+name)) == 0 })
	if spent := p.printed().Spend.Total; spent > 2 || s.world.total() > 200 || s.world.total() < 150 || len(busy) < 2 {
		t.Errorf("the workers %v spent $%v on %d writes, under a budget of $2", busy, spent, s.world.total())
	}
}

func TestPostgresOldAndNewWorkers(t *testing.T) {
	app := func(version string) string {
		return fmt.Sprintf(`app("versions")
url, worker = env("URL"), secret("WORKER")
def work(n):
    http.post(url + "/%s/" + worker)
workflow("main", [lambda _: list(range(200)), each(workflow("child", work), placement = "any", max_concurrency = 32)])`, version)
	}
	s := newSite(t, app("old")).onPostgres(pgtest.New(t).Database(t))
	s.namedWorker("old", app("old"))
	s.namedWorker("new", app("new"))
	for _, version := range []string{"old", "new"} {
		if p := s.elsewhere(app(version)).start("WORKER=command", "app.star"); p.status() != 0 {
			t.Fatal(&p.stderr)
		}
		byOld, byNew := len(s.world.sent("/"+version+"/old")), len(s.world.sent("/"+version+"/new"))
		if all := byOld + byNew + len(s.world.sent("/"+version+"/command")); all != 200 || byOld == 0 || byNew == 0 {
			t.Errorf("%d children ran the %s code: %d on the old worker and %d on the new", all, version, byOld, byNew)
		}
	}
}

func TestPostgresFollowAndCancelElsewhere(t *testing.T) {
	const source = `app("distant")
url, worker = env("URL"), secret("WORKER")
def work(_):
    while True:
        run.progress("still at it")
        http.post(url + "/by/" + worker, idempotent = True)
workflow("main", work)`
	s := newSite(t, source).onPostgres(pgtest.New(t).Database(t))
	s.namedWorker("worker", source)
	s.leaveToWorkers()
	expect.Eventually(t, "the worker has the run", func() bool { return len(s.world.sent("/by/worker")) > 0 })
	follower := s.start("WORKER=follower", "runs", "resume", "r")
	expect.Eventually(t, "the follower hears of progress", func() bool { return strings.Contains(follower.stderr.String(), "still at it") })
	if p := s.start("WORKER=canceller", "runs", "cancel", "r"); p.status() != 0 {
		t.Fatal(&p.stderr)
	}
	if follower.status() != exitFailed || !strings.Contains(follower.stderr.String(), "cancelled") || len(s.world.sent("/by/follower")) > 0 {
		t.Errorf("the follower printed %s, and made %d requests", &follower.stderr, len(s.world.sent("/by/follower")))
	}
}
