package dsl_test

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/agrun/agrun/dsl"
	"go.starlark.net/starlark"
)

// testModule stands in for the engine's builtins.
func testModule() dsl.Module {
	echo := func(c *dsl.Call) (starlark.Value, error) { return starlark.String(c.Name()), nil }
	url := dsl.Param{Name: "url", Type: dsl.Text}
	return dsl.Module{Name: "test", Builtins: []*dsl.Builtin{
		{Name: "run.id", Kind: dsl.Read, Attribute: true, Fn: echo},
		{Name: "run.result", Kind: dsl.Read, Params: []dsl.Param{{Name: "step"}}, Fn: echo},
		{Name: "http.post", Kind: dsl.Write, Params: []dsl.Param{url, {Name: "json", Optional: true}, {Name: "timeout", Type: dsl.Duration, Optional: true}}, Fn: echo},
		{Name: "http.get", Kind: dsl.Read, Params: []dsl.Param{url}, Fn: echo},
		{Name: "url.quote", Params: []dsl.Param{{Name: "text"}}, Fn: echo},
	}}
}

// tryLoad loads app.star from the given text and further names and texts.
func tryLoad(app string, more ...string) (*dsl.Program, error) {
	fsys := fstest.MapFS{"app.star": {Data: []byte(app)}}
	for pair := range slices.Chunk(more, 2) {
		fsys[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	return dsl.Load(fsys, "app.star", dsl.Options{
		Modules:   []dsl.Module{testModule()},
		LookupEnv: func(name string) (string, bool) { return "from the process", name == "SET" },
	})
}

func load(t testing.TB, app string, more ...string) *dsl.Program {
	t.Helper()
	p, err := tryLoad(app, more...)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// call runs the function of the named tool.
func call(p *dsl.Program, tool string, input starlark.Value) (starlark.Value, error) {
	thread := new(starlark.Thread)
	dsl.Bound(thread, 1e8)
	return starlark.Call(thread, p.Component(tool).Impl.(*dsl.Tool).Fn, starlark.Tuple{input}, nil)
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%v\nwant:\n%v", got, want)
	}
}

func ids(n *dsl.Node) []string {
	var out []string
	if n.ID != "" {
		out = append(out, n.ID)
	}
	for child := range n.Children() {
		out = append(out, ids(child)...)
	}
	return out
}

func TestNodeNames(t *testing.T) {
	p := load(t, `
def pay(x): return x
shared = step(pay, retry = 2, on_error = {"*": [], "limit": pay, "limit.steps": finish})
a = workflow("a", [pay, [shared, lambda x: x], each([pay]), step([pay, pay], name = "both"), step(this_workflow)], max_depth = 2)
b = workflow("b", [shared, a])
`)
	flow := p.Component("a").Impl.(*dsl.Workflow).Flow
	equal(t, strings.Join(ids(flow), " "), "a/pay a/pay#2 a/finish a/pay#3 a/lambda a/each a/pay#4 a/both a/pay#5 a/pay#6 a/a")
	equal(t, strings.Join(ids(p.Main.Impl.(*dsl.Workflow).Flow), " "), "b/pay b/finish b/pay#2 b/a")
	equal(t, p.Node("a/a").Body.Component, p.Component("a"))
	equal(t, p.Node("b/pay").OnError[2].Name, "*")
	equal(t, p.Main.Uses[0].Name, "a")
}

func TestAttributeRunsOnAccess(t *testing.T) {
	p := load(t, `
def f(x):
    return [run.id.upper(), [run.id for run in [R(id = "mine")]], run.result("pay")]
R = record("R", id = str)
tool(f)
`)
	got, err := call(p, "f", starlark.None)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, got.String(), `["RUN.ID", ["mine"], "run.result"]`)
	equal(t, p.Remembers("pay"), true)
	equal(t, p.Remembers("other"), false)
	equal(t, load(t, "def f(x): return run.result(x)").Remembers("other"), true)
	equal(t, load(t, "def f(x):\n  r = run\n  return r.result(x)").Remembers("other"), true)
}

func TestRestoreIgnoresLaterEdits(t *testing.T) {
	const app = `
load("lib/a.star", "TEXT")
KEY = secret("API_KEY")
tool(lambda _: [TEXT, A, B, C, KEY], name = "f")
A, B, C = env("SET"), env("DOT"), env("UNSET", default = None)
`
	first := load(t, app, "lib/a.star", `TEXT = read("p.md")`, "lib/p.md", "\ufeffone\r\ntwo", ".env", "\ufeffDOT=old\r\nSET=no\r\nAPI_KEY=hunter2hunter2")
	second := load(t, "", ".env", "DOT=new\nUNSET=now\nAPI_KEY=rotated")
	restored, err := second.Restore(first.Snapshot())
	if err != nil {
		t.Fatal(err)
	}
	got, err := call(restored, "f", starlark.None)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, got.String(), `["one\ntwo", "from the process", "old", None, <secret API_KEY>]`)
	equal(t, restored.Hash(), first.Hash())
	equal(t, strings.Contains(string(first.Snapshot()), "hunter2"), false)
	key, _ := restored.LookupSecret("API_KEY")
	equal(t, key, "rotated")
}

func TestBudgetKeys(t *testing.T) {
	p := load(t, `
small, monthly = budget(0.1), budget(5, per = "tenant", period = "30d")
budget(100, per = "app")
workflow("a", [step(str, budget = small), step(repr, budget = small)], budget = monthly)
workflow("b", [], budget = [monthly, small])
`)
	var keys []string
	for _, b := range p.Budgets() {
		keys = append(keys, b.Key+"="+b.Limit.String())
	}
	equal(t, strings.Join(keys, " "), "step:a/str:run=$0.10 step:a/repr:run=$0.10 workflow:a:tenant:720h0m0s=$5.00 workflow:b:run=$0.10 app::app=$100.00")
	equal(t, p.AppBudgets()[0].Binds, "the app")
}

func TestRecursiveClosureIsFrozen(t *testing.T) {
	p := load(t, `
def make():
    seen = []
    def walk(n):
        return walk(n - 1) if n else seen.append(n)
    return walk
tool(make())
`)
	_, err := call(p, "walk", starlark.MakeInt(3))
	if err == nil || !strings.Contains(err.Error(), "frozen") {
		t.Errorf("got %v, want an error about a frozen list", err)
	}
}
