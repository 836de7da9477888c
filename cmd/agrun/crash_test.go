package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agrun/agrun/internal/pgtest"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/scenario"
	"github.com/agrun/agrun/stores/bolt"
)

var (
	kills = flag.Int("kills", 60, "how many deaths the crash matrix causes, at least")
	seed  = flag.Uint64("seed", 1, "of the crash tests' random moments")
)

const matrixApp = `
URL = env("URL")

def post(name, safe = False):
    def send(value):
        http.post("%s/%s/%s" % (URL, name, value), idempotent = safe)
        return value
    return send

def undoable(name):
    return step(post(name), name = name, undo = post("undo-" + name))

def twice(n):
    run.charge(0.01)
    post("item")(n)
    kv.swap("seen/%d" % n, None, n) or fail("seen twice")
    post("safe-item", True)(n)
    return n * 10

def approve(value):
    return [value, pause("manager", value).approved]

item = workflow("item", twice)
doomed = workflow("doomed", [undoable("b"), undoable("c")])

workflow("main", budget = budget(1), flow = [
    lambda _: 0,
    undoable("a"),
    parallel({
        "inline": [lambda _: [1, 2, 3], each(item)],
        "placed": [lambda _: [4, 5, 6], each(item, placement = "any")],
        "race": parallel({
            "winner": [undoable("won"), lambda _: "yes"],
            "rejected": [undoable("lost"), lambda _: "no"],
            "stuck": step([undoable("stuck"), lambda _: pause("never")], placement = "any"),
        }, quorum = 1, accept = lambda v: v == "yes"),
        "saga": step([step(doomed, placement = "any"), undoable("d"), lambda _: fail("no")], on_error = {"*": lambda e: post("handled")(e.code)}),
    }),
    approve,
    lambda all: post("last")(0) or all,
])
`

// checkMatrix holds a run of matrixApp to what an unbroken one does.
func checkMatrix(t *testing.T, s *site, run printed) {
	t.Helper()
	const want = `[{"inline":[10,20,30],"placed":[40,50,60],"race":{"winner":"yes"},"saga":"step.failed"},true]`
	if string(run.Output) != want || run.Spend.Total != 0.06 {
		t.Errorf("got %s for $%v, want %s for $0.06", run.Output, run.Spend.Total, want)
	}
	once := strings.Fields("/a/0 /won/0 /b/0 /c/0 /d/0 /undo-d/0 /undo-c/0 /undo-b/0 /handled/step.failed /last/0")
	for n := 1; n <= 6; n++ {
		once = append(once, fmt.Sprint("/item/", n))
		if keys := s.world.sent(fmt.Sprint("/safe-item/", n)); len(slices.Compact(slices.Clone(keys))) != 1 {
			t.Errorf("the safe write %d came with the keys %q", n, keys)
		}
	}
	for _, loser := range []string{"lost", "stuck"} { // each may have been stopped before it wrote
		if len(s.world.sent("/"+loser+"/0"))+len(s.world.sent("/undo-"+loser+"/0")) > 0 {
			once = append(once, "/"+loser+"/0", "/undo-"+loser+"/0")
		}
	}
	got := slices.DeleteFunc(slices.Clone(s.world.order), func(path string) bool { return strings.HasPrefix(path, "/safe-") })
	saga := slices.DeleteFunc(slices.Clone(got), func(path string) bool { return !slices.Contains(once[2:9], path) })
	if !slices.Equal(saga, once[2:9]) {
		t.Errorf("the saga went %q, want %q", saga, once[2:9])
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(once))) {
		t.Errorf("the writes were\n%q, want each of\n%q once", got, slices.Sorted(slices.Values(once)))
	}
}

// TestCrashMatrix kills real processes at each named point, and at random moments.
func TestCrashMatrix(t *testing.T) {
	crashMatrix(t, bolt.Points(), func(t *testing.T) *site { return newSite(t, matrixApp) })
}

func TestPostgresCrashMatrix(t *testing.T) {
	server := pgtest.New(t)
	crashMatrix(t, nil, func(t *testing.T) *site { return newSite(t, matrixApp).onPostgres(server.Database(t)) })
}

func crashMatrix(t *testing.T, storePoints []string, newMatrixSite func(*testing.T) *site) {
	points := []string{
		"random", interp.PointBeforeStep, interp.PointBeforeIntent, interp.PointBeforeSend, interp.PointAfterSend,
		interp.PointAfterResult, interp.PointAfterStep, interp.PointBeforeCommit, interp.PointAfterCommit, "random",
	}
	for _, p := range storePoints {
		points = append(points, "store/"+p)
	}
	var life time.Duration
	t.Run("unbroken", func(t *testing.T) {
		s, began := newMatrixSite(t), time.Now()
		run, _ := s.drive(func(args ...string) *process { return s.start("", args...) })
		life = time.Since(began) / 2
		checkMatrix(t, s, run)
	})
	total, byPoint := 0, map[string]int{}
	for round := 0; (total < *kills || round < len(points)) && !t.Failed(); round++ {
		point, random := points[round%len(points)], rand.New(rand.NewPCG(*seed, uint64(round)))
		t.Run(fmt.Sprint(round, "-", point), func(t *testing.T) {
			s, lives := newMatrixSite(t), 0
			run, deaths := s.drive(func(args ...string) *process {
				if lives++; lives > 6 {
					return s.start("", args...)
				}
				if point == "random" {
					p := s.start("", args...)
					time.AfterFunc(time.Duration(random.Int64N(int64(life))), func() { _ = p.Process.Kill() })
					return p
				}
				nth := 1 + random.IntN(14)
				if lives == 1 && strings.HasPrefix(point, "store/c") { // some of these come once in a process
					nth = 1
				}
				return s.start(fmt.Sprintf("%s=%s::%d", scenario.KillVariable, point, nth), args...)
			})
			total, byPoint[point] = total+deaths, byPoint[point]+deaths
			checkMatrix(t, s, run)
		})
	}
	t.Logf("%d deaths: %v", total, byPoint)
	for _, point := range points {
		if byPoint[point] == 0 && !t.Failed() {
			t.Errorf("no process died at %s", point)
		}
	}
}

// TestFiftyPosts kills a chain of writes from outside, while one is in flight or just after.
func TestFiftyPosts(t *testing.T) {
	const app = `
def post(n):
    http.post("%%s/%%d" %% (env_url, n), idempotent = %s)
    return n + 1
def all(n):
    for _ in range(50):
        n = post(n)
    return n
env_url = env("URL")
workflow("main", [lambda _: 0] + %s)
`
	for _, idempotent := range []string{"True", "False"} {
		for name, flow := range map[string]string{"steps": "[post] * 50", "loop": "[all]"} {
			t.Run(name+"-"+idempotent, func(t *testing.T) {
				s, random := newSite(t, fmt.Sprintf(app, idempotent, flow)), rand.New(rand.NewPCG(*seed, 0))
				asked := 0
				run, deaths := s.drive(func(args ...string) *process {
					if args[0] == "runs" {
						asked++
					}
					var left atomic.Int32
					left.Store(2 + random.Int32N(10))
					after, started := time.Duration(random.IntN(400))*time.Microsecond, make(chan *process, 1)
					s.world.onWrite(func(string) {
						if left.Add(-1) == 0 {
							if p := <-started; after < 150*time.Microsecond {
								_ = p.Process.Kill()
							} else {
								time.AfterFunc(after, func() { _ = p.Process.Kill() })
							}
						}
					})
					p := s.start("", args...)
					started <- p
					return p
				})
				if string(run.Output) != "50" || deaths == 0 || (asked > 0) != (idempotent == "False") {
					t.Errorf("got %s after %d deaths and %d questions", run.Output, deaths, asked)
				}
				for n := range 50 {
					keys := s.world.sent(fmt.Sprint("/", n))
					if len(slices.Compact(slices.Clone(keys))) != 1 || idempotent == "False" && len(keys) > 1 {
						t.Errorf("write %d came with the keys %q", n, keys)
					}
				}
				// Only the write that was in flight may come again, and then at once.
				if once := slices.Compact(slices.Clone(s.world.order)); len(once) != 50 || s.world.total() > 50+deaths {
					t.Errorf("after %d deaths the writes were %q", deaths, s.world.order)
				}
			})
		}
	}
}

func TestSecretsStayOutOfTheLog(t *testing.T) {
	const token = "echoed-in-the-reply"
	s := newSite(t, `url, token = env("URL"), secret("TOKEN")
workflow("main", lambda _: http.post(url, headers = {"Authorization": token}).text)`)
	s.env = append(s.env, "TOKEN="+token)
	if s.start(scenario.KillVariable+"="+interp.PointAfterResult, "app.star").status() != killed {
		t.Fatal("the process lived")
	}
	if !s.stateHolds("ok<secret TOKEN>") || s.stateHolds(token) {
		t.Error("the state should hold the reply, without the secret")
	}
}
