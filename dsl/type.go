package dsl

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"

	"go.starlark.net/starlark"
)

// A TypeKind says which form a [Type] has.
type TypeKind uint8

// The forms of a type. Their numbers are stored by [Type.MarshalBinary].
const (
	AnyKind TypeKind = iota
	StrKind
	IntKind
	FloatKind
	BoolKind
	BytesKind
	DurationKind
	DollarsKind
	SecretKind
	TextKind
	ListKind
	DictKind
	OptionalKind
	EnumKind
	OneOfKind
	RecordKind
	selfKind // a record's name in quotes, until record() replaces it
)

// A Type describes a set of values. It is immutable and is itself a Starlark
// value; a record type is also the constructor of its records.
type Type struct {
	kind     TypeKind
	name     string
	elem     *Type
	variants []*Type
	values   []string
	fields   []Field
	methods  []*Builtin
	truth    string // the field that says whether a record is true, if any
	depth    int    // of nesting, with a record counting as a leaf
	sealed   bool   // the lists and dicts inside its records are frozen too
	tagged   bool   // an Any that stands in for a type with one_of in it

	headerOnce sync.Once
	header     string // how the codec names a record type
}

// The types that need no arguments.
var (
	Any        = &Type{kind: AnyKind, name: "any"}
	Str        = &Type{kind: StrKind, name: "str"}
	Int        = &Type{kind: IntKind, name: "int"}
	Float      = &Type{kind: FloatKind, name: "float"}
	Bool       = &Type{kind: BoolKind, name: "bool"}
	Bytes      = &Type{kind: BytesKind, name: "bytes"}       // base64 in JSON
	Duration   = &Type{kind: DurationKind, name: "duration"} // a string for ParseDuration
	Dollars    = &Type{kind: DollarsKind, name: "dollars"}   // a number for ParseMoney
	SecretType = &Type{kind: SecretKind, name: "secret"}
	Text       = &Type{kind: TextKind, name: "str or secret"}

	// File is a record type with the fields name, media_type and data.
	File = &Type{kind: RecordKind, name: "file", fields: []Field{
		{Name: "name", JSON: "name", Type: Str},
		{Name: "media_type", JSON: "media_type", Type: Str, Default: starlark.String("application/octet-stream")},
		{Name: "data", JSON: "data", Type: Bytes},
	}}

	taggedAny = &Type{kind: AnyKind, name: "any", tagged: true}
)

// ListOf returns the type of lists of elem.
func ListOf(elem *Type) *Type { return &Type{kind: ListKind, elem: elem, depth: elem.depth + 1} }

// DictOf returns the type of dicts from strings to elem.
func DictOf(elem *Type) *Type { return &Type{kind: DictKind, elem: elem, depth: elem.depth + 1} }

// Optional returns the type that holds None and the values of elem.
func Optional(elem *Type) *Type {
	if elem.kind == OptionalKind {
		return elem
	}
	return &Type{kind: OptionalKind, elem: elem, depth: elem.depth + 1}
}

// Enum returns the type that holds just the given strings.
func Enum(values ...string) *Type { return &Type{kind: EnumKind, values: values} }

// OneOf returns the union of the variants. Nested unions are flattened, repeats
// are dropped, and an optional variant makes the whole optional.
func OneOf(variants ...*Type) *Type {
	if len(variants) == 1 {
		return variants[0]
	}
	union, optional := &Type{kind: OneOfKind}, false
	seen := map[string]bool{}
	for _, v := range variants {
		optional = optional || v.kind == OptionalKind
		for _, v := range v.alternatives() {
			if v.kind == AnyKind {
				return Any
			}
			if name := v.String(); !seen[name] {
				seen[name] = true
				union.variants = append(union.variants, v)
				union.depth = max(union.depth, v.depth+1)
			}
		}
	}
	if len(union.variants) == 1 {
		union = union.variants[0]
	}
	if optional {
		return Optional(union)
	}
	return union
}

// required returns t without its optional(...).
func (t *Type) required() *Type {
	if t.kind == OptionalKind {
		return t.elem
	}
	return t
}

// alternatives lists the types that a value of t can have, None aside.
func (t *Type) alternatives() []*Type {
	if t = t.required(); t.kind == OneOfKind {
		return t.variants
	}
	return []*Type{t}
}

// find returns the first type within t that satisfies f. It does not look inside records.
func (t *Type) find(f func(*Type) bool) *Type {
	if f(t) {
		return t
	}
	if t.elem != nil {
		return t.elem.find(f)
	}
	for _, v := range t.variants {
		if found := v.find(f); found != nil {
			return found
		}
	}
	return nil
}

// Kind returns the form of the type.
func (t *Type) Kind() TypeKind { return t.kind }

// Name returns a record's name, and for other types their spelling in a script.
func (t *Type) Name() string { return t.String() }

// Elem returns what a list, dict or optional type holds, or nil.
func (t *Type) Elem() *Type { return t.elem }

// Variants returns the members of a one_of. The caller must not change them.
func (t *Type) Variants() []*Type { return t.variants }

// Values returns the strings of an enum. The caller must not change them.
func (t *Type) Values() []string { return t.values }

// Fields returns a record type's fields in declared order. The caller must not change them.
func (t *Type) Fields() []Field { return t.fields }

// Methods returns the methods of a record type. The caller must not change them.
func (t *Type) Methods() []*Builtin { return t.methods }

// String spells the type as a script does.
func (t *Type) String() string {
	switch t.kind {
	case ListKind:
		return "list_of(" + t.elem.String() + ")"
	case DictKind:
		return "dict_of(" + t.elem.String() + ")"
	case OptionalKind:
		return "optional(" + t.elem.String() + ")"
	case EnumKind:
		return "enum(" + strings.Join(quoted(t.values), ", ") + ")"
	case OneOfKind:
		return "one_of(" + strings.Join(spelled(t.variants), ", ") + ")"
	}
	return t.name
}

// phrase words the type for a message: "Refund or Refusal".
func (t *Type) phrase() string {
	var words []string
	for _, v := range t.alternatives() {
		if v.kind == EnumKind {
			words = append(words, quoted(v.values)...)
		} else {
			words = append(words, v.String())
		}
	}
	if t.kind == OptionalKind {
		words = append(words, "None")
	}
	return series(words, "or")
}

func spelled(types []*Type) []string { return mapped(types, (*Type).String) }

func quoted(words []string) []string {
	return mapped(words, func(s string) string { return starlark.String(s).String() })
}

func mapped[A, B any](in []A, f func(A) B) []B {
	out := make([]B, len(in))
	for i, a := range in {
		out[i] = f(a)
	}
	return out
}

// Type implements [starlark.Value].
func (t *Type) Type() string { return "type" }

// Freeze implements [starlark.Value].
func (t *Type) Freeze() {}

// Truth implements [starlark.Value].
func (t *Type) Truth() starlark.Bool { return true }

// Hash implements [starlark.Value].
func (t *Type) Hash() (uint32, error) { return crc32.ChecksumIEEE([]byte(t.String())), nil }

// asType returns the type that a script means by v: a [Type], or one of
// Starlark's own str, int, float, bool, bytes, any, list and dict.
func asType(v starlark.Value) (*Type, error) {
	t, err := asOpenType(v)
	if err != nil {
		return nil, err
	}
	if self := t.find(isSelf); self != nil {
		return nil, quotedTypeError(self.name)
	}
	return t, nil
}

func isSelf(t *Type) bool { return t.kind == selfKind }

func quotedTypeError(name string) error {
	return fmt.Errorf("want a type, got the string %q\nwrite a type without quotes; only a record's own name is quoted, inside that record", shorten(name))
}

// asOpenType is asType where a record's name in quotes may still be resolved.
func asOpenType(v starlark.Value) (*Type, error) {
	switch v := v.(type) {
	case *Type:
		if v.depth >= maxNesting {
			return nil, fmt.Errorf("the type is nested more than %d deep", maxNesting)
		}
		return v, nil
	case starlark.String:
		return &Type{kind: selfKind, name: string(v)}, nil
	case *starlark.Builtin:
		plain := []*Type{Any, Str, Int, Float, Bool, Bytes}
		switch i := slices.IndexFunc(plain, func(t *Type) bool { return t.name == v.Name() }); {
		case v.Receiver() != nil:
		case i >= 0:
			return plain[i], nil
		case v.Name() == "list":
			return ListOf(Any), nil
		case v.Name() == "dict":
			return DictOf(Any), nil
		}
	case *starlark.List:
		return nil, fmt.Errorf("want a type, got a list\nwrite list_of(T)")
	case *starlark.Dict:
		return nil, fmt.Errorf("want a type, got a dict\nwrite record(\"Name\", field = T) or dict_of(T)")
	}
	return nil, fmt.Errorf("want a type, got %s\na type is str, int, float, bool, any, file, or made by record, list_of, dict_of, optional, enum or one_of", describe(v))
}
