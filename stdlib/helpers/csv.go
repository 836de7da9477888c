package helpers

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/words"
)

const (
	maxColumns = 16_384 // as in a spreadsheet
	maxCells   = 50_000_000
)

func csvBuiltins() []*dsl.Builtin {
	return []*dsl.Builtin{{
		Name: "csv.encode", Returns: dsl.Str, Fn: encodeCSV,
		Doc:     "Rows as CSV. None is an empty cell, and any other value that is not text is written as JSON.",
		Example: `csv.encode([{"id": "A1", "cents": 1250}], delimiter = ";")`,
		Params: []dsl.Param{
			param("rows", nil, "A list of records or dicts, whose keys make the header; or of lists."),
			option("columns", dsl.ListOf(dsl.Str), nil, "The header, which picks the keys to write. The default is every key, in order of appearance."),
			option("delimiter", dsl.Str, starlark.String(","), "The character between cells."),
			option("escape", dsl.Bool, starlark.True, "Whether text that a spreadsheet would run as a formula gets an apostrophe before it."),
		},
	}, {
		Name: "csv.decode", Fn: decodeCSV,
		Doc:     "The rows of a CSV text, as dicts of strings or as records. Empty rows, and spaces before a cell, are dropped.",
		Example: `csv.decode("Cents\n1250\n", type = list_of(Line))`,
		Params: []dsl.Param{
			param("text", dsl.OneOf(dsl.Str, dsl.Bytes), "The CSV."),
			option("type", nil, dsl.Any, "A record type, or a list of one. Each field is read from the column of its name, in any letter case and spacing. Other columns are passed over, and an empty cell is the field's default."),
			option("delimiter", dsl.Str, nil, "The character between cells. By default it is the comma, semicolon, tab or bar that the first rows show."),
			option("header", dsl.Bool, starlark.True, "With False the first row is data, and rows are lists, or fill a record's fields in order."),
			option("skip", dsl.Int, starlark.MakeInt(0), "How many lines, such as a title, come before the table."),
			option("decimal", dsl.Enum(".", ","), nil, "The decimal mark of float fields. The default is the point."),
			option("escape", dsl.Bool, starlark.True, "Whether to drop the apostrophe that `csv.encode` puts before a formula."),
		},
	}}
}

// delimiterArg gives 0 if none is given.
func delimiterArg(c *dsl.Call) (rune, error) {
	text := c.String("delimiter")
	r, size := utf8.DecodeRuneInString(text)
	if !c.Has("delimiter") {
		return 0, nil
	} else if size != len(text) || strings.ContainsRune("\"\r\n\x00\ufffd", r) {
		return 0, c.Errorf("delimiter", `want one character, such as ";" or "\t", got %.20q`, text)
	}
	return r, nil
}

func encodeCSV(c *dsl.Call) (starlark.Value, error) {
	var out strings.Builder
	w := csv.NewWriter(&out)
	delimiter, err := delimiterArg(c)
	if err != nil {
		return nil, err
	}
	w.Comma = cmp.Or(delimiter, ',')
	if err := checkCells(c); err != nil {
		return nil, err
	}
	text, err := dsl.Any.ToJSON(c.Value("rows"))
	if err != nil {
		return nil, failed(c, err)
	}
	if text[0] != '[' {
		return nil, c.Errorf("rows", "want a list of rows, got %s", c.Value("rows").Type())
	}
	rows, columns, escape := gjson.ParseBytes(text).Array(), c.Strings("columns"), c.Bool("escape")
	keyed := len(rows) > 0 && rows[0].IsObject()
	found := map[string]bool{}
	for i, row := range rows {
		if keyed && !row.IsObject() || !keyed && !row.IsArray() {
			return nil, c.Errorf("rows", "[%d] is %.40s\nwant all rows to be records or dicts, or all to be lists", i, row.Raw)
		}
		for key := range row.ForEach {
			if keyed && !found[key.Str] {
				if found[key.Str] = true; !c.Has("columns") {
					columns = append(columns, key.Str)
				}
			}
		}
	}
	if len(columns) > maxColumns || len(columns)*len(rows) > maxCells {
		return nil, tooManyCells(c, len(rows), len(columns))
	}
	places := make(map[string]int, len(columns))
	for i, name := range columns {
		if _, twice := places[name]; twice {
			return nil, c.Errorf("columns", "%q is given twice", name)
		} else if places[name] = i; keyed && !found[name] {
			return nil, c.Errorf("columns", "no row has %q", name)
		}
	}
	write := func(cells []string) {
		for i, cell := range cells {
			if escape && isFormula(cell) {
				cells[i] = "'" + cell
			}
		}
		_ = w.Write(cells) // the delimiter is sound, and a Builder takes all
	}
	cells := slices.Clone(columns)
	if len(columns) > 0 {
		write(cells)
	}
	for i, row := range rows {
		if clear(cells); !keyed {
			cells = cells[:0]
		}
		for key, value := range row.ForEach {
			if !keyed {
				cells = append(cells, cellText(value))
			} else if at, wanted := places[key.Str]; wanted {
				cells[at] = cellText(value)
			}
		}
		if len(columns) > 0 && len(cells) != len(columns) {
			return nil, failed(c, fmt.Errorf("rows[%d] has %s, for %s", i, words.Count(len(cells), "cell"), words.Count(len(columns), "column")))
		}
		write(cells)
	}
	w.Flush()
	return starlark.String(out.String()), nil
}

// checkCells refuses rows whose lengths alone are past the limits, before any is converted.
func checkCells(c *dsl.Call) error {
	rows, ok := c.Value("rows").(starlark.Indexable)
	for i, cells := 0, 0; ok && i < rows.Len(); i++ {
		row := rows.Index(i)
		_, keyed := row.(starlark.Mapping) // and so columns may pick from it
		if sequence, ok := row.(starlark.Sequence); ok {
			if cells += sequence.Len(); cells > maxCells || !keyed && sequence.Len() > maxColumns {
				return tooManyCells(c, rows.Len(), sequence.Len())
			}
		}
	}
	return nil
}

func tooManyCells(c *dsl.Call, rows, columns int) error {
	return dsl.Errorf("limit.size", "%s: a table of %d by %d is past the limit of %d columns or %d cells", c.Name(), rows, columns, maxColumns, maxCells)
}

func cellText(v gjson.Result) string {
	if v.Type == gjson.String || v.Type == gjson.Null {
		return v.Str
	}
	return v.Raw
}

// isFormula reports whether a spreadsheet might run a cell. It looks past apostrophes,
// so that one which was added can be told from one which was there.
func isFormula(cell string) bool {
	cell = strings.TrimLeft(cell, "' \t\r\n\ufeff") // the last vanishes at the start of a file
	return cell != "" && strings.ContainsRune("=+-@", rune(cell[0])) && !isNumber(cell)
}

// isNumber reports whether text is a decimal number, perhaps with an exponent.
func isNumber(text string) bool {
	mantissa, exponent, scaled := strings.Cut(strings.ToLower(text), "e")
	return isDigits(strings.Replace(unsigned(mantissa), ".", "", 1)) && (!scaled || isDigits(unsigned(exponent)))
}

func unsigned(text string) string {
	if text != "" && (text[0] == '+' || text[0] == '-') {
		return text[1:]
	}
	return text
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
