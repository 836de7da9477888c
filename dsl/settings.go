package dsl

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"go.starlark.net/starlark"
)

func settingBuiltins() []*Builtin {
	return []*Builtin{{
		Name: "env", Kind: Declaration, Fn: readSetting,
		Doc:     "A setting from the environment, or else from .env beside the app. It is read at load time and stored with the program.",
		Example: `env("SHOP_URL", default = "http://127.0.0.1:9000")`,
		Params: []Param{
			{Name: "name", Type: Str, Doc: "The variable's name."},
			{Name: "default", Optional: true, Doc: "The value when it is not set, which may be None. With a bool or a number, the setting is read as one."},
		},
	}, {
		Name: "secret", Fn: declareSecret,
		Doc:     "A handle to a value from the environment or .env, looked up only where it is sent. Joined to a string with +, it stays a secret.",
		Example: `{"Authorization": "Bearer " + secret("SHOP_TOKEN")}`,
		Params:  []Param{{Name: "name", Type: Str, Doc: "The variable's name."}},
		Methods: []*Builtin{matchesBuiltin()},
	}, {
		Name: "load", Kind: Declaration, // a keyword, described here for reference pages
		Doc:     "Runs another file, once, and binds names from it.",
		Example: `load("lib/money.star", "cents", to_text = "dollars")`,
		Params: []Param{
			{Name: "path", Type: Str, Doc: "Relative to the file that names it."},
			{Name: "names", Type: Str, Rest: true, Doc: "The globals to take."},
			{Name: "renamed", Type: Str, Keywords: true, Doc: "Globals to take under another name."},
		},
	}, {
		Name: "read", Kind: Declaration, Returns: Str,
		Doc:     "The text of a file, read at load time and stored with the program.",
		Example: `read("prompts/triage.md")`,
		Params:  []Param{{Name: "path", Type: Str, Doc: "Relative to the file that names it."}},
		Fn: func(c *Call) (starlark.Value, error) {
			text, err := c.ReadFile(c.String("path"))
			return starlark.String(text), err
		},
	}}
}

// An environment gives the variables of the process, and then those of .env.
type environment struct {
	lookup func(string) (string, bool)
	dotenv map[string]string
}

func (e *environment) get(name string) (string, bool) {
	if value, found := e.lookup(name); found {
		return value, true
	}
	value, found := e.dotenv[name]
	return value, found
}

// inOtherCase gives a name of .env that differs from name only in its letter case, or "".
func (e *environment) inOtherCase(name string) (first string) {
	for other := range e.dotenv {
		if strings.EqualFold(other, name) && (first == "" || other < first) {
			first = other
		}
	}
	return first
}

func isSettingName(name string) bool {
	return isIdentifier(strings.ReplaceAll(strings.ReplaceAll(name, ".", "_"), "-", "_"))
}

func checkVariable(c *Call) (string, error) {
	name := c.String("name")
	if !isSettingName(name) {
		return "", fmt.Errorf("%s takes the name of a variable, like \"SHOP_TOKEN\"\nput the value in the environment or in .env", c.Name())
	}
	return name, nil
}

func declareSecret(c *Call) (starlark.Value, error) {
	name, err := checkVariable(c)
	if err != nil {
		return nil, err
	}
	if c.Loading() {
		return c.Secret(name), nil
	}
	// A name that came with a run's input must not pick a variable of the process.
	if !c.program.secrets[name] {
		return nil, fmt.Errorf("the secret %s is not declared\ninside a function, write its name out in quotes; or call secret at top level", shorten(name))
	}
	return NewSecret(name), nil
}

// Secret declares a secret on a script's behalf, and returns its handle.
func (c *Call) Secret(name string) *Secret {
	if l := loaderOf(c.Thread); l != nil {
		l.program.secrets[name] = true
	}
	return NewSecret(name)
}

func readSetting(c *Call) (starlark.Value, error) {
	name, err := checkVariable(c)
	if err != nil {
		return nil, err
	}
	const advice = "settings are stored with the program; write secret(%q)"
	if soundsSecret(name) {
		return nil, fmt.Errorf("env: %s looks like a secret\n"+advice, name, name)
	}
	value, found := c.Env(name)
	l := loaderOf(c.Thread)
	if !found && !l.restoring {
		// Taking the default would hide that the line in .env is ignored.
		if other := l.program.environment.inOtherCase(name); other != "" {
			return nil, fmt.Errorf("env: %s is not set, but .env has %s\nwrite the name in the same letter case in both", name, other)
		}
	}
	switch {
	case hasPassword(value):
		return nil, fmt.Errorf("env: %s holds a URL with a password\n"+advice, name, name)
	case found:
		return settingLike(name, value, c.Value("default"))
	case c.Given("default"):
		return c.Value("default"), nil
	}
	// Going on with a stand-in lets one load name every setting that is missing.
	l.report(c.Pos(), "the setting %s is not set\nset it in the environment or in .env, or write env(%[1]q, default = ...)", name)
	l.guessing = true
	return starlark.String(""), nil
}

// Env reads a setting while the app loads, and stores it with the program.
func (c *Call) Env(name string) (string, bool) {
	l := loaderOf(c.Thread)
	if l == nil {
		return "", false
	}
	p := l.program
	value, found := p.env[name]
	if found || l.restoring {
		return value, found
	}
	if value, found = p.environment.get(name); found {
		p.env[name] = value
	}
	return value, found
}

// soundsSecret reports whether a name's last word says that it holds a secret.
func soundsSecret(name string) bool {
	name = strings.TrimRight(name, "_")
	for _, word := range []string{"APIKEY", "KEY", "TOKEN", "SECRET", "PASSWORD"} {
		start := len(name) - len(word)
		if start < 0 || !strings.EqualFold(name[start:], word) {
			continue
		}
		if start == 0 || strings.ContainsRune("_-.", rune(name[start-1])) || name[start-1] >= 'a' && name[start] < 'a' {
			return true
		}
	}
	return false
}

var passwordInURL = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)://[^/@\s:]*:[^/@\s]+@|://\S*[?&]password=[^&\s]`)
})

func hasPassword(value string) bool {
	return strings.Contains(value, "://") && strings.ContainsAny(value, "@=") && passwordInURL().MatchString(value)
}
