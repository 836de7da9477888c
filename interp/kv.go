package interp

import (
	"cmp"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
)

// maxKVValue bounds the small values of kv, which no pruning removes.
const maxKVValue = 1 << 20

func kvBuiltins() []*dsl.Builtin {
	key := dsl.Param{Name: "key", Type: dsl.Str, Doc: "At most 1,000 bytes."}
	return []*dsl.Builtin{{
		Name: "kv.get", Kind: dsl.Read, Doc: "Reads a value that outlives runs. Each tenant has its own.", Example: `seen = kv.get("orders/" + id, 0)`,
		Params: []dsl.Param{key, {Name: "default", Optional: true, Doc: "What to give if the key is not set."}},
		Fn: inRun(func(c *Context, call *dsl.Call) (starlark.Value, error) {
			v, err := c.Table("kv").Get(call.String("key"))
			return cmp.Or[starlark.Value](v, call.Value("default"), starlark.None), err
		}),
	}, {
		Name: "kv.set", Kind: dsl.Write, Doc: "Sets a value of at most 1 MiB. Setting `None` deletes it.", Example: `kv.set("cursor", page.next)`,
		Params: []dsl.Param{key, {Name: "value"}},
		Fn: inRun(func(c *Context, call *dsl.Call) (starlark.Value, error) {
			row, err := kvRow(call, "value")
			if err != nil {
				return nil, err
			}
			return starlark.None, c.Table("kv").Put(row)
		}),
	}, {
		Name: "kv.delete", Kind: dsl.Write, Doc: "Removes a value.", Example: `kv.delete("cursor")`, Params: []dsl.Param{key},
		Fn: inRun(func(c *Context, call *dsl.Call) (starlark.Value, error) {
			return starlark.None, c.Table("kv").Put(Row{Key: call.String("key")})
		}),
	}, {
		Name: "kv.swap", Kind: dsl.Write, Returns: dsl.Bool, Example: `first = kv.swap("claimed/" + id, None, run.id)`,
		Doc:    "Sets a value only if it is now `old`, and says whether it did. `None` stands for a key that is not set.",
		Params: []dsl.Param{key, {Name: "old"}, {Name: "new"}},
		Fn: inRun(func(c *Context, call *dsl.Call) (starlark.Value, error) {
			old, err := kvRow(call, "old")
			if err != nil {
				return nil, err
			}
			row, err := kvRow(call, "new")
			if err != nil {
				return nil, err
			}
			swapped, err := c.Table("kv").Swap(old.Value, row)
			return starlark.Bool(swapped), err
		}),
	}}
}

func kvRow(call *dsl.Call, param string) (Row, error) {
	row := Row{Key: call.String("key")}
	if v := call.Value(param); v != nil && v != starlark.None {
		if _, err := dsl.EncodeLimit(v, maxKVValue); err != nil {
			return row, unstorable(err)
		}
		row.Value = v
	}
	return row, nil
}
