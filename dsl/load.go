package dsl

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/agrun/agrun/dsl/internal/spell"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// Options adjust [Load].
type Options struct {
	Modules []Module // beside [Core], which is always there
	// LookupEnv gives settings and secrets, before .env beside the app. The default is os.LookupEnv.
	LookupEnv func(string) (string, bool)
	Dir       string       // the operating system's folder that the file system is, if any
	Print     func(string) // receives what top-level code prints
	// Warn, if not nil, is given the likely mistakes of a program that loads.
	Warn func(Diagnostics)
}

// maxLoadSteps bounds the Starlark steps that loading takes.
const maxLoadSteps = 100_000_000

// Load runs the named file and those that it loads, and checks what they
// declare. The error is [Diagnostics].
func Load(fsys fs.FS, file string, o Options) (*Program, error) {
	l := newLoader(fsys, path.Clean(file), o)
	if o.LookupEnv == nil {
		o.LookupEnv = os.LookupEnv
	}
	l.program.environment = &environment{lookup: o.LookupEnv}
	l.warn = o.Warn
	return l.load()
}

// A loader is the state of one load.
type loader struct {
	program   *Program
	thread    *starlark.Thread
	restoring bool // files and settings come from a snapshot alone
	guessing  bool // a missing setting has a stand-in, so a failure may be only its echo
	problems  Diagnostics
	warn      func(Diagnostics)
	failedAt  string // where top-level code stopped

	running []string         // the files being run, outermost first
	held    []starlark.Value // to be frozen
	budgets []*Budget
	open    map[*Component][]*Node // uses of this_workflow that have no workflow yet
	nodes   int
	main    string
}

func newLoader(fsys fs.FS, entry string, o Options) *loader {
	p := &Program{
		App:  App{Name: "app", MaxMeshHops: defaultMeshHops, Retention: defaultRetention},
		fsys: fsys, dir: o.Dir, entry: entry, modules: o.Modules,
		texts: map[string]string{}, sources: map[string]*source{},
		env: map[string]string{}, secrets: map[string]bool{},
		componentsByName: map[string]*Component{}, nodes: map[string]*Node{}, records: map[string][]*Type{},
		declared: map[declarationKey]declaration{}, declarations: map[string][]any{},
		budgetsByKey: map[string]*Budget{}, literals: map[literal]bool{}, remembered: map[string]bool{},
	}
	for _, m := range append([]Module{Core()}, o.Modules...) {
		p.builtins = append(p.builtins, m.Builtins...)
		for _, t := range m.Records {
			p.addRecords(t)
		}
		for _, b := range m.Builtins {
			if t, ok := b.Value.(*Type); ok {
				p.addRecords(t)
			} else if c, ok := AsComponent(b.Value); ok && p.componentsByName[c.Name] == nil {
				p.components, p.componentsByName[c.Name] = append(p.components, c), c
			}
		}
	}
	p.predeclared = newNamespace(p, p.builtins)
	l := &loader{program: p, open: map[*Component][]*Node{}}
	l.thread = &starlark.Thread{Name: "load", Load: l.loadStatement, Print: func(_ *starlark.Thread, text string) {
		if o.Print != nil {
			o.Print(text)
		}
	}}
	Bound(l.thread, maxLoadSteps)
	l.thread.SetLocal(loaderKey, l)
	return l
}

// addRecords makes a module's record type known, and those of its fields.
func (p *Program) addRecords(t *Type) {
	t.find(func(t *Type) bool {
		if t.kind == RecordKind && !slices.Contains(p.records[t.name], t) {
			p.records[t.name] = append(p.records[t.name], t)
			for _, f := range t.fields {
				p.addRecords(f.Type)
			}
		}
		return false
	})
}

// report notes a problem. Lines after the first become its notes.
func (l *loader) report(pos syntax.Position, format string, args ...any) {
	if pos.IsValid() && pos.String() == l.failedAt {
		return // running the code has said it already, with the real values
	}
	l.problems = append(l.problems, diagnose(pos, fmt.Sprintf(format, args...)))
}

func (l *loader) load() (p *Program, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			l.report(syntax.Position{}, "%s could not be loaded because of a fault in agrun: %v", l.program.entry, fault)
			p, err = nil, l.problems
		}
	}()
	if !l.restoring {
		l.readDotenv()
	}
	_, err = l.run(l.program.entry)
	if err != nil && !errors.Is(err, errReported) {
		l.report(syntax.Position{}, "%v", err)
	}
	if err == nil {
		l.complete()
	}
	before := len(l.problems)
	if inputs := l.checkGraph(); l.restoring {
		// A stored program passed the checks of its day, and its runs must go on.
		l.problems = l.problems[:before]
	} else {
		l.checkScripts(inputs)
	}
	if len(l.problems) == 0 {
		l.freeze()
	}
	if len(l.problems) == 0 {
		for _, m := range l.program.modules {
			if m.Check != nil {
				l.problems = append(l.problems, m.Check(l.program)...)
			}
		}
	}
	if len(l.problems) > 0 {
		return nil, l.problems.sorted()
	}
	if l.warn != nil {
		l.warn(l.program.warnings())
	}
	for _, s := range l.program.sources {
		s.forgetSyntax()
	}
	return l.program, nil
}

// errReported ends a file whose problems are already among the loader's.
var errReported = errors.New("the file has errors")

func (l *loader) loadStatement(_ *starlark.Thread, written string) (starlark.StringDict, error) {
	from := l.program.sources[l.running[len(l.running)-1]]
	name, err := resolvePath(from.name, written)
	if err != nil {
		return nil, err
	}
	globals, err := l.run(name)
	from.loaded[written] = globals
	return globals, err
}

// run executes a file, once, and returns its globals.
func (l *loader) run(name string) (starlark.StringDict, error) {
	if i := slices.Index(l.running, name); i >= 0 {
		return nil, fmt.Errorf("the files load each other: %s loads %s\nmove what they share into a third file", strings.Join(l.running[i:], " loads "), name)
	}
	if s := l.program.sources[name]; s != nil {
		return s.globals, nil
	}
	text, err := l.read(name)
	if err != nil {
		return nil, err
	}
	s, compiled := l.compile(name, text)
	if compiled == nil {
		return nil, errReported
	}
	l.running = append(l.running, name)
	s.globals, err = compiled.Init(l.thread, s.predeclared)
	l.running = l.running[:len(l.running)-1]
	if err != nil {
		if !errors.Is(err, errReported) && !l.guessing {
			l.reportFailure(err)
		}
		return nil, errReported
	}
	return s.globals, nil
}

// complete settles what could not be known until every file had run.
func (l *loader) complete() {
	p := l.program
	p.appBudgets = l.bind(slices.DeleteFunc(l.budgets, func(b *Budget) bool { return b.given }), "app", "")
	for comp, nodes := range l.open {
		l.report(nodes[0].Pos, "this_workflow is not inside a workflow\nput %s in a workflow's flow", comp.Name)
	}
	if l.main != "" {
		if p.Main = p.Component(l.main); p.Main == nil {
			names := mapped(p.components, func(c *Component) string { return c.Name })
			l.report(p.declared[declarationKey{kind: "app"}].pos, "app: main: there is no component named %q%s", l.main, spell.Hint(l.main, names))
		}
		return
	}
	rank := func(c *Component) int { return slices.Index([]string{"agent", "workflow", "orchestrator"}, c.Kind) }
	for _, c := range p.components {
		if p.Main == nil || !p.Main.Pos.IsValid() || rank(c) >= rank(p.Main) {
			p.Main = c
		}
	}
}
