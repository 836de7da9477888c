package interp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"reflect"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
)

// ToolOptions describes a Go function to the engine. The zero value is the safe
// one: a write that must not be made twice.
type ToolOptions struct {
	Description string
	// ReadOnly says that the function changes nothing, so it needs no commit first.
	ReadOnly bool
	// Idempotent says that calling it again with the same [IdempotencyKey] is safe.
	Idempotent bool
	// Price is charged for each call, under tool:<name>.
	Price dsl.Money
}

// Tool gives a module that predeclares a Go function as a component. Its types
// follow from In and Out by their JSON form; a struct field's `doc` tag describes it.
//
// Each call is a journalled effect. An error fails the step: a *dsl.Error with its
// code. A write that ends in a timeout or a broken connection has an unknown
// outcome, and a *[Failure] can say so of any error, or ask for a retry.
func Tool[In, Out any](name string, fn func(context.Context, In) (Out, error), o ToolOptions) dsl.Module {
	types := map[reflect.Type]*dsl.Type{}
	c := &dsl.Component{
		Name: name, Kind: "tool", Description: o.Description,
		Input: typeOf(reflect.TypeFor[In](), types), Output: typeOf(reflect.TypeFor[Out](), types),
	}
	c.Impl = &goTool[In, Out]{c, fn, o}
	m := dsl.Module{Name: name, Doc: o.Description, Builtins: []*dsl.Builtin{{Name: name, Doc: o.Description, Value: c.Value()}}}
	for _, t := range types {
		if t.Kind() == dsl.RecordKind {
			m.Records = append(m.Records, t)
		}
	}
	return m
}

// IdempotencyKey gives the key of the call that a [Tool]'s context belongs to.
func IdempotencyKey(ctx context.Context) string {
	if a, ok := ctx.Value(attemptKey{}).(*Attempt); ok {
		return a.Key()
	}
	return ""
}

// InfoOf describes the run that a [Tool]'s context belongs to.
func InfoOf(ctx context.Context) Info {
	if a, ok := ctx.Value(attemptKey{}).(*Attempt); ok {
		return a.Info()
	}
	return Info{}
}

type attemptKey struct{}

// Value implements context.Context.
func (a *Attempt) Value(key any) any {
	if key == (attemptKey{}) {
		return a
	}
	return a.Context.Value(key)
}

type goTool[In, Out any] struct {
	component *dsl.Component
	fn        func(context.Context, In) (Out, error)
	options   ToolOptions
}

func (t *goTool[In, Out]) Run(c *Context, input starlark.Value) (starlark.Value, error) {
	var in In
	var args string
	if text, plain := any(&in).(*string); plain {
		*text, _ = starlark.AsString(input)
		args = *text
	} else {
		text, err := t.component.Input.ToJSON(input)
		if err == nil {
			err = json.Unmarshal(text, &in)
		}
		if err != nil {
			return nil, dsl.Errorf(codeInput, "the input of %s: %v", t.component.Name, err)
		}
		args = string(text)
	}
	effect := Effect{
		Kind: "go", Label: t.component.Name, Args: args, Write: !t.options.ReadOnly, Repeatable: t.options.Idempotent,
		Adopt: t.component.Output.Conform,
		Run: func(a *Attempt) (starlark.Value, error) {
			out, err := t.fn(a, in)
			if err != nil {
				return nil, toolFailure(a, err, t.options)
			}
			return valueOf(t.component.Output, out, c.x.eng.limits.ValueSize)
		},
	}
	if t.options.Price > 0 {
		effect.Ledger, effect.Cost = "tool:"+t.component.Name, t.options.Price
	}
	return c.Do(effect)
}

// toolFailure takes a Go function's word that it failed, unless the error shows
// that it cannot know. Only a call that is safe to repeat is worth a retry.
func toolFailure(ctx context.Context, err error, o ToolOptions) error {
	if _, ok := errors.AsType[*dsl.Error](err); ok {
		return err
	}
	_, network := errors.AsType[net.Error](err)
	unsure := network || ctx.Err() != nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		unsure = false
	}
	return &Failure{Err: dsl.Errorf(codeFailed, "%v", err), Transient: o.ReadOnly || o.Idempotent, MayHaveArrived: unsure}
}

// typeOf gives the type of a Go type's JSON form. A struct that holds itself does so as any.
func typeOf(t reflect.Type, seen map[reflect.Type]*dsl.Type) *dsl.Type {
	if known := seen[t]; known != nil {
		return known
	}
	if t == reflect.TypeFor[time.Time]() {
		return dsl.Str
	}
	if t.Kind() != reflect.Pointer && reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		return dsl.Any
	}
	switch k := t.Kind(); {
	case k == reflect.String:
		return dsl.Str
	case k == reflect.Bool:
		return dsl.Bool
	case k >= reflect.Int && k <= reflect.Uint64:
		return dsl.Int
	case k == reflect.Float32 || k == reflect.Float64:
		return dsl.Float
	case k == reflect.Pointer:
		return dsl.Optional(typeOf(t.Elem(), seen))
	case k == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return dsl.Bytes
	case k == reflect.Slice || k == reflect.Array:
		return dsl.ListOf(typeOf(t.Elem(), seen))
	case k == reflect.Map:
		return dsl.DictOf(typeOf(t.Elem(), seen))
	case k != reflect.Struct:
		return dsl.Any
	}
	seen[t] = dsl.Any
	var fields []dsl.Field
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if !f.IsExported() || name == "-" || f.Anonymous && name == "" {
			continue
		}
		if name == "" {
			name = f.Name
		}
		field := dsl.Field{Name: name, Doc: f.Tag.Get("doc"), Type: typeOf(f.Type, seen)}
		if strings.Contains(options, "omit") || f.Type.Kind() == reflect.Pointer {
			field.Default = zeroOf(field.Type, f.Type)
		}
		fields = append(fields, field)
	}
	name := t.Name()
	if name == "" {
		name = fmt.Sprintf("Struct%x", hashOf("", t.String())&0xffff)
	}
	seen[t] = dsl.NewRecordType(name, fields...)
	return seen[t]
}

func zeroOf(t *dsl.Type, goType reflect.Type) starlark.Value {
	if text, err := jsonOf(reflect.Zero(goType).Interface()); err == nil {
		if v, err := t.FromJSON(text); err == nil {
			return v
		}
	}
	return starlark.None
}
