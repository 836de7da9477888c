package dsl

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"go.starlark.net/starlark"

	"go.starlark.net/syntax"
)

// An App is what app(...) declared, or the defaults.
type App struct {
	Name, Version string
	Declared      bool // whether the script gave the name
	MaxMeshHops   int
	Retention     time.Duration
}

// A Program is a loaded and checked app. It is immutable, and safe for
// concurrent use. Callers must not change what its methods return.
type Program struct {
	App  App
	Main *Component // nil if there are no components

	fsys        fs.FS
	dir, entry  string
	modules     []Module
	builtins    []*Builtin
	predeclared *namespace
	environment *environment

	texts   map[string]string  // the files that it read
	sources map[string]*source // the scripts among them
	env     map[string]string
	secrets map[string]bool

	components       []*Component
	componentsByName map[string]*Component
	nodes            map[string]*Node
	records          map[string][]*Type // a script's own first; a module may have one of the same name
	declared         map[declarationKey]declaration
	declarations     map[string][]any
	madeOf           map[starlark.Value][]starlark.Value
	budgets          []*Budget
	appBudgets       []*Budget
	budgetsByKey     map[string]*Budget

	literals     map[literal]bool // first arguments that are written out
	remembered   map[string]bool
	remembersAll bool

	snapshotOnce sync.Once
	snapshot     []byte
	hash         string
}

type declarationKey struct{ kind, name string }

type declaration struct {
	value any
	pos   syntax.Position
}

type literal struct{ builtin, text string }

// FS returns the file system that the program was loaded from.
func (p *Program) FS() fs.FS { return p.fsys }

// Dir returns the operating system's folder that FS is, or "".
func (p *Program) Dir() string { return p.dir }

// Entry returns the name in FS of the file that was loaded first.
func (p *Program) Entry() string { return p.entry }

// Env returns the settings that loading read and found.
func (p *Program) Env() map[string]string { return p.env }

// Secrets lists, sorted, the names of the secrets that are declared.
func (p *Program) Secrets() []string { return slices.Sorted(maps.Keys(p.secrets)) }

// LookupSecret returns a secret's value from the environment, or else from .env
// as it was at load time. An empty value counts as none.
func (p *Program) LookupSecret(name string) (string, bool) {
	value, found := p.environment.lookup(name)
	if !found || value == "" {
		value = p.environment.dotenv[name]
	}
	return value, value != ""
}

// Components lists the components in the order of their declaration.
func (p *Program) Components() []*Component { return p.components }

// Component returns the component with the given name, or nil.
func (p *Program) Component(name string) *Component { return p.componentsByName[name] }

// Node returns the node with the given ID, or nil.
func (p *Program) Node(id string) *Node { return p.nodes[id] }

// RecordType returns the record type with the given name, or nil. A script's own comes before a module's.
func (p *Program) RecordType(name string) *Type {
	if types := p.records[name]; len(types) > 0 {
		return types[0]
	}
	return nil
}

// Declared returns what was given to [Call.Declare] under a kind and a name, or nil.
func (p *Program) Declared(kind, name string) any {
	return p.declared[declarationKey{kind, name}].value
}

// Declarations lists what was declared under a kind, in order.
func (p *Program) Declarations(kind string) []any { return p.declarations[kind] }

// Budgets lists every budget that binds something.
func (p *Program) Budgets() []*Budget { return p.budgets }

// AppBudgets lists the budgets that were given to nothing, and so bind the whole app.
func (p *Program) AppBudgets() []*Budget { return p.appBudgets }

// Budget returns the budget with the given key, or nil.
func (p *Program) Budget(key string) *Budget { return p.budgetsByKey[key] }

// Remembers reports whether run.result could ask for the named node's output.
func (p *Program) Remembers(nodeName string) bool { return p.remembersAll || p.remembered[nodeName] }

// Mentions reports whether some script calls the named builtin with text,
// written out in quotes, as its first argument.
func (p *Program) Mentions(builtin, text string) bool { return p.literals[literal{builtin, text}] }

// Hash identifies the program's snapshot.
func (p *Program) Hash() string {
	p.Snapshot()
	return p.hash
}

const snapshotVersion = 1

// Snapshot returns all that [Program.Restore] needs to load the same program
// again: its files and settings, and no secret's value.
func (p *Program) Snapshot() []byte {
	p.snapshotOnce.Do(func() {
		var e encoder
		e.text(snapshotVersion, p.entry)
		for _, table := range []map[string]string{p.texts, p.env} {
			e.count(tagDict, len(table))
			for _, key := range slices.Sorted(maps.Keys(table)) {
				e.out = appendText(appendText(e.out, key), table[key])
			}
		}
		sum := sha256.Sum256(e.out)
		p.snapshot, p.hash = e.out, hex.EncodeToString(sum[:16])
	})
	return p.snapshot
}

// Restore loads a snapshot with p's modules, file system and secrets. It prints nothing.
func (p *Program) Restore(snapshot []byte) (*Program, error) {
	d := decoder{rest: string(snapshot)}
	version := d.byte()
	if version > snapshotVersion {
		return nil, fmt.Errorf("the stored program has format %d, and this agrun reads up to %d; upgrade agrun", version, snapshotVersion)
	}
	l := newLoader(p.fsys, d.text(), Options{Modules: p.modules, Dir: p.dir})
	l.restoring, l.program.environment = true, p.environment
	for _, table := range []map[string]string{l.program.texts, l.program.env} {
		d.byte()
		for range d.count() {
			key := d.text()
			table[key] = d.text()
		}
	}
	if version != snapshotVersion || d.damaged || d.rest != "" {
		return nil, errors.New("the stored program is damaged")
	}
	return l.load()
}
