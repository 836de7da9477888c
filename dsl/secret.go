package dsl

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// A Secret is text that a script can pass on but never read: a named value,
// such values joined with plain text, or an encoding of them. It holds names
// only; the values are looked up where it is sent.
type Secret struct {
	parts []secretPart
	depth int
}

type secretPart struct {
	form  SecretForm
	text  string  // plain text, or a name
	inner *Secret // what an encoding applies to
}

// A SecretForm is an encoding under which a secret stays a secret.
type SecretForm byte

// The encodings. Their numbers are stored by [Encode].
const (
	plainForm SecretForm = iota
	namedForm
	Base64Form    // the standard alphabet, padded
	Base64URLForm // the URL alphabet, not padded
	URLQuoteForm  // percent-encoded for any part of a URL
	lastForm      = URLQuoteForm
)

// Apply encodes text in the form.
func (f SecretForm) Apply(text string) string {
	switch f {
	case Base64Form:
		return base64.StdEncoding.EncodeToString([]byte(text))
	case Base64URLForm:
		return base64.RawURLEncoding.EncodeToString([]byte(text))
	case URLQuoteForm:
		return strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
	}
	return text
}

// NewSecret returns the handle of the secret with the given name.
func NewSecret(name string) *Secret {
	return &Secret{parts: []secretPart{{form: namedForm, text: name}}}
}

// Derive returns the secret that is s encoded in the given form.
func (s *Secret) Derive(form SecretForm) (*Secret, error) {
	if s.depth >= 8 {
		return nil, errors.New("a secret can be encoded at most 8 times")
	}
	return &Secret{parts: []secretPart{{form: form, inner: s}}, depth: s.depth + 1}, nil
}

// Names lists the named values in s, each once, in order of appearance.
func (s *Secret) Names() []string {
	var names []string
	_, _ = s.Reveal(func(name string) (string, error) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
		return "", nil
	}, nil)
	return names
}

// Reveal returns the real text. If seen is not nil it is given each named value
// and each encoded form, so that the caller can redact them.
func (s *Secret) Reveal(lookup func(name string) (string, error), seen func(sensitive string)) (string, error) {
	var b strings.Builder
	for _, part := range s.parts {
		text, err := part.text, error(nil)
		if part.form == namedForm {
			text, err = lookup(part.text)
		} else if part.inner != nil {
			text, err = part.inner.Reveal(lookup, seen)
			text = part.form.Apply(text)
		}
		if err != nil {
			return "", err
		}
		if seen != nil && part.form != plainForm {
			seen(text)
		}
		b.WriteString(text)
	}
	return b.String(), nil
}

// String gives the plain parts as they are and the rest as <secret NAME>.
func (s *Secret) String() string {
	var b strings.Builder
	for _, part := range s.parts {
		switch part.form {
		case plainForm:
			b.WriteString(part.text)
		case namedForm:
			b.WriteString("<secret " + part.text + ">")
		default:
			b.WriteString("<secret " + strings.Join(part.inner.Names(), ", ") + ">")
		}
	}
	return b.String()
}

// Type implements [starlark.Value].
func (s *Secret) Type() string { return "secret" }

// Freeze implements [starlark.Value].
func (s *Secret) Freeze() {}

// Truth implements [starlark.Value].
func (s *Secret) Truth() starlark.Bool { return true }

// Hash implements [starlark.Value].
func (s *Secret) Hash() (uint32, error) { return starlark.String(s.String()).Hash() }

// CompareSameType compares handles, not the values behind them.
func (s *Secret) CompareSameType(op syntax.Token, y starlark.Value, _ int) (bool, error) {
	other, ok := y.(*Secret)
	if op != syntax.EQL && op != syntax.NEQ {
		return false, errors.New("secrets have no order")
	}
	return (ok && s.equal(other)) == (op == syntax.EQL), nil
}

func (s *Secret) equal(other *Secret) bool {
	return slices.EqualFunc(s.parts, other.parts, func(a, b secretPart) bool {
		return a.form == b.form && a.text == b.text && (a.inner == nil || a.inner.equal(b.inner))
	})
}

// Binary joins a secret to a string or another secret.
func (s *Secret) Binary(op syntax.Token, y starlark.Value, side starlark.Side) (starlark.Value, error) {
	if op != syntax.PLUS {
		return nil, nil
	}
	other, ok := y.(*Secret)
	if text, isString := y.(starlark.String); isString {
		other = &Secret{parts: []secretPart{{text: string(text)}}}
	} else if !ok {
		return nil, nil
	}
	if side == starlark.Right {
		s, other = other, s
	}
	return &Secret{parts: slices.Concat(s.parts, other.parts), depth: max(s.depth, other.depth)}, nil
}

// Attr gives the method matches.
func (s *Secret) Attr(name string) (starlark.Value, error) {
	if name == "matches" {
		return matchesBuiltin().Bind(s), nil
	}
	return nil, starlark.NoSuchAttrError(fmt.Sprintf("a secret has no .%s: it can be joined with + and compared with .matches, but not read", name))
}

// AttrNames implements [starlark.HasAttrs].
func (s *Secret) AttrNames() []string { return []string{"matches"} }

func matchesBuiltin() *Builtin {
	return &Builtin{
		Name: "secret.matches", Kind: Read,
		Doc:     "Reports whether the text equals the secret, in constant time.",
		Example: `secret("HOOK_TOKEN").matches(request.headers.get("x-token"))`,
		Params:  []Param{{Name: "text", Type: Optional(Str), Doc: "What to compare; None never matches."}},
		Fn: func(c *Call) (starlark.Value, error) {
			value, err := c.Reveal(c.Receiver.(*Secret))
			if err != nil {
				return nil, err
			}
			// Hashing first keeps the length from showing in the time taken.
			want, got := sha256.Sum256([]byte(value)), sha256.Sum256([]byte(c.String("text")))
			return starlark.Bool(subtle.ConstantTimeCompare(want[:], got[:]) == 1 && value != ""), nil
		},
	}
}
