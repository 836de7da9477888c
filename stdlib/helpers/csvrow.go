package helpers

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/words"
)

// A rowBuilder makes a value of a row. The row lacks no cell but those of unnamed last columns.
type rowBuilder func(cells []string) (starlark.Value, error)

const titleAdvice = "if a title comes before the header, pass over its lines with skip"

// builder gives the way to read the rows that go with the first. dicts is how many it may make.
func (t *csvTable) builder(first []string, dicts int) (rowBuilder, error) {
	switch {
	case t.row.Kind() == dsl.RecordKind:
		return t.recordBuilder(first)
	case !t.header:
		return func(cells []string) (starlark.Value, error) { return stringList(cells), nil }, nil
	}
	keys, named := make([]starlark.Value, len(first)), map[string]bool{}
	for i, name := range first {
		if name = strings.TrimSpace(name); named[name] {
			return nil, fmt.Errorf("two columns are named %.60q\nrename one, or read the rows as lists with header = False", name)
		} else if name != "" || i == 0 { // data frames leave their index unnamed
			keys[i], named[name] = starlark.String(name), name != ""
		}
	}
	return func(cells []string) (starlark.Value, error) {
		if dicts -= max(1, len(cells)/8); dicts < 0 {
			return nil, dsl.Errorf("limit.size", "there are too many short rows to make a dict of each; give a record as the type")
		}
		row := starlark.NewDict(len(cells))
		for i, cell := range cells {
			if keys[i] != nil {
				_ = row.SetKey(keys[i], starlark.String(cell)) // a fresh dict takes any string
			} else if !isBlank(cell) {
				return nil, fmt.Errorf("column %d holds %.40q, and has no name in the header\nname it; or, %s", i+1, cell, titleAdvice)
			}
		}
		return row, nil
	}, nil
}

func (t *csvTable) recordBuilder(first []string) (rowBuilder, error) {
	fields := t.row.Fields()
	columns, err := t.columnsOf(fields, first)
	if err != nil {
		return nil, err
	}
	keys, row := make([]starlark.Value, len(fields)), starlark.NewDict(len(fields))
	for i, f := range fields {
		keys[i] = starlark.String(f.JSON)
	}
	return func(cells []string) (starlark.Value, error) {
		_ = row.Clear() // it is ours alone
		for i, at := range columns {
			if at < 0 || fields[i].Default != nil && isBlank(cells[at]) {
				continue
			}
			v, err := t.cellValue(fields[i].Type, cells[at])
			if err != nil {
				return nil, fmt.Errorf("%s: %w", fields[i].JSON, err)
			}
			_ = row.SetKey(keys[i], v)
		}
		return t.row.Conform(row)
	}, nil
}

// columnsOf gives each field's column, or -1 where it has none and needs none.
func (t *csvTable) columnsOf(fields []dsl.Field, first []string) ([]int, error) {
	if !t.header && len(first) > len(fields) && !allBlank(first[len(fields):]) {
		return nil, fmt.Errorf("it has %d cells, and %s has %s", len(first), t.row, words.Count(len(fields), "field"))
	}
	columns := make([]int, len(fields))
	for i, f := range fields {
		var found []int
		if t.header {
			if found = matching(first, func(name string) bool { return name == f.JSON }); found == nil {
				found = matching(first, func(name string) bool {
					return name != "" && (folded(name) == folded(f.JSON) || folded(name) == folded(f.Name))
				})
			}
		} else if i < len(first) {
			found = []int{i}
		}
		switch {
		case len(found) > 1:
			return nil, fmt.Errorf("columns %d and %d are both named %s\nrename one", found[0]+1, found[1]+1, f.JSON)
		case found != nil:
			columns[i] = found[0]
		case f.Default == nil:
			return nil, t.noColumn(f, first)
		default:
			columns[i] = -1
		}
	}
	if len(columns) > 0 && slices.Max(columns) < 0 {
		return nil, t.noColumn(fields[0], first)
	}
	return columns, nil
}

func (t *csvTable) noColumn(f dsl.Field, first []string) error {
	return fmt.Errorf("there is no column for %s among %s\nname the field's column with field(..., json = \"Its name\"); or, %s", f.JSON, words.Clip(fmt.Sprintf("%q", first), 300), titleAdvice)
}

func matching(names []string, matches func(string) bool) (found []int) {
	for i, name := range names {
		if matches(strings.TrimSpace(name)) {
			found = append(found, i)
		}
	}
	return found
}

// folded makes one name of order_id, orderId and Order ID.
func folded(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// cellValue reads a cell as a type wants it. What does not fit stays text, for the type to refuse.
func (t *csvTable) cellValue(want *dsl.Type, cell string) (starlark.Value, error) {
	text := strings.TrimSpace(cell)
	switch want.Kind() {
	case dsl.OptionalKind:
		return t.cellValue(want.Elem(), cell)
	case dsl.StrKind, dsl.AnyKind:
		return starlark.String(cell), nil
	case dsl.IntKind:
		// Data frames write 7.0 in a column that has gaps. A longer integer would take quadratic time.
		if whole := strings.TrimSuffix(text, ".0"); len(whole) <= 4300 {
			if n, ok := new(big.Int).SetString(whole, 10); ok {
				return starlark.MakeBigInt(n), nil
			}
		}
	case dsl.FloatKind:
		return t.float(text)
	case dsl.BoolKind:
		if i := slices.Index([]string{"false", "true", "no", "yes", "0", "1"}, strings.ToLower(text)); i >= 0 {
			return starlark.Bool(i%2 == 1), nil
		}
	case dsl.OneOfKind:
		for _, variant := range want.Variants() {
			if v, err := t.cellValue(variant, cell); err == nil {
				if v, err = variant.Conform(v); err == nil {
					return v, nil
				}
			}
		}
	case dsl.ListKind, dsl.DictKind, dsl.RecordKind:
		return want.FromJSON([]byte(text))
	}
	return starlark.String(text), nil
}

func (t *csvTable) float(text string) (starlark.Value, error) {
	plain := text
	if t.decimal == "," {
		plain = strings.Replace(strings.ReplaceAll(text, ".", "?"), ",", ".", 1)
	}
	whole, part, _ := strings.Cut(unsigned(text), ".")
	n, err := strconv.ParseFloat(plain, 64)
	switch {
	case t.decimal == "" && t.delimiter == ';' && isDigits(part) && len(part) == 3 && isDigits(whole) && len(whole) <= 3 && whole[0] != '0':
		return nil, fmt.Errorf("the point in %s may mark thousands, as it does where semicolons are used\nif it does not, add decimal = \".\"", text)
	case err == nil && isNumber(plain):
		return starlark.Float(n), nil
	case t.decimal != "," && strings.Contains(text, ",") && isNumber(strings.Replace(text, ",", ".", 1)):
		return nil, fmt.Errorf("want float, got %.40q\nif its comma is a decimal mark, add decimal = \",\"; write thousands with no mark", text)
	}
	return starlark.String(text), nil
}
