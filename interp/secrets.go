package interp

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
)

// minSecret is the length below which a value is not searched for, since hiding
// it would rewrite ordinary text.
const minSecret = 8

// secrets knows every secret value that this engine could have sent, so that it
// can hide one that comes back.
type secrets struct {
	mu    sync.Mutex
	names map[string]string // by value
	view  atomic.Pointer[secretView]
}

type secretView struct {
	values   []string
	replacer *strings.Replacer
}

func (s *secrets) add(name, value string) {
	if len(value) < minSecret {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.names[value] != "" {
		return
	}
	if s.names == nil {
		s.names = map[string]string{}
	}
	// A reply may echo it inside JSON or a URL.
	quoted, _ := json.Marshal(value)
	inJSON := string(quoted[1 : len(quoted)-1])
	plainJSON, _ := dsl.Any.ToJSON(starlark.String(value))
	forms := []string{value, inJSON, strings.ReplaceAll(inJSON, "/", `\/`), url.QueryEscape(value), url.PathEscape(value)}
	if len(plainJSON) > 2 {
		forms = append(forms, string(plainJSON[1:len(plainJSON)-1]))
	}
	for _, form := range forms {
		s.names[form] = name
	}
	v := &secretView{values: slices.SortedFunc(maps.Keys(s.names), func(a, b string) int { return cmp.Compare(len(b), len(a)) })}
	var pairs []string
	for _, form := range v.values {
		pairs = append(pairs, form, "<secret "+s.names[form]+">")
	}
	v.replacer = strings.NewReplacer(pairs...)
	s.view.Store(v)
}

func (s *secrets) foundIn(text string) bool {
	v := s.view.Load()
	return v != nil && slices.ContainsFunc(v.values, func(value string) bool { return strings.Contains(text, value) })
}

func (s *secrets) hide(text string) string {
	if !s.foundIn(text) {
		return text
	}
	return s.view.Load().replacer.Replace(text)
}

// Hide replaces each secret's value in text with its name. The engine does this
// to all that an Effect returns; call it before cutting or escaping such text.
func (e *Engine) Hide(text string) string { return e.secrets.hide(text) }

// Reveal gives the text of a string or a secret, for use outside any run. Inside
// one, use [Attempt.Reveal]. A secret that is not set is the error secret.missing.
func (e *Engine) Reveal(v starlark.Value) (string, error) {
	secret, ok := v.(*dsl.Secret)
	if !ok {
		text, _ := starlark.AsString(v)
		return text, nil
	}
	prog := e.Program()
	return secret.Reveal(func(name string) (string, error) {
		value, ok := prog.LookupSecret(name)
		if !ok || value == "" {
			return "", dsl.Errorf("secret.missing", "the secret %s is not set; export %[1]s, or put it in .env beside the app", name)
		}
		e.secrets.add(name, value)
		return value, nil
	}, func(derived string) { e.secrets.add(secret.Names()[0], derived) })
}

// Reveal gives the text of a string or a secret that is about to be sent to an
// address. If the run's code is older than the app, and the secret's name is gone
// or the address was built from a setting that has changed, the error pauses the
// run as config-changed. Return any error as it is, before sending anything.
func (a *Attempt) Reveal(v starlark.Value, address string) (string, error) {
	x := a.c.x
	secret, ok := v.(*dsl.Secret)
	if current := x.eng.Program(); ok && current.Hash() != x.prog.Hash() {
		for _, name := range secret.Names() {
			if slices.Contains(x.prog.Secrets(), name) && !slices.Contains(current.Secrets(), name) {
				return "", ConfigChanged("the app no longer has the secret " + name)
			}
		}
		now := current.Env()
		for name, was := range x.prog.Env() {
			if now[name] != was && builtFrom(address, was) {
				return "", ConfigChanged("the secret " + secret.Names()[0] + " would go to an address built from " + name +
					", which has changed since the run began; set it back, or move the run with `agrun runs retry --latest`")
			}
		}
	}
	return x.eng.Reveal(v)
}

// builtFrom reports whether a setting may have decided where an address leads.
func builtFrom(address, setting string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || setting == "" {
		return setting != "" && strings.Contains(address, setting)
	}
	return strings.Contains(u.Scheme+"://"+u.Host, strings.TrimRight(setting, "/")) || strings.Contains(setting, u.Host)
}

// ConfigChanged is the error that an Effect's Before or Run returns, having sent
// nothing, when something that the run needs is gone from the app as it is loaded
// now. The run pauses as config-changed.
func ConfigChanged(reason string) error { return &configChange{reason} }

type configChange struct{ reason string }

func (c *configChange) Error() string { return c.reason }
