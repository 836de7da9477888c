package dsl

import "go.starlark.net/starlark"

// MapSecrets returns a copy of v with f's result in place of each secret. A value
// that nests too deeply to be stored is returned as it is.
func MapSecrets(v starlark.Value, f func(*Secret) starlark.Value) starlark.Value {
	out, bad := mapSecrets(v, f, 0)
	if bad != nil {
		return v
	}
	return out
}

func mapSecrets(v starlark.Value, f func(*Secret) starlark.Value, depth int) (starlark.Value, *valueError) {
	if depth > maxNesting {
		return nil, tooDeep()
	}
	if s, ok := v.(*Secret); ok {
		return f(s), nil
	}
	return rebuild(v, func(part starlark.Value) (starlark.Value, *valueError) { return mapSecrets(part, f, depth+1) })
}
