package helpers

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/textfile"
	"github.com/agrun/agrun/internal/words"
)

const (
	// maxRow bounds a row, each of whose cells takes some 60 bytes to read.
	maxRow = 4 << 20
	// As in JSON, each dict past the first needs a share of the text that real data has.
	freeDicts, bytesForADict = 100_000, 16
)

func decodeCSV(c *dsl.Call) (starlark.Value, error) {
	t, err := c.Type("type")
	if err != nil {
		return nil, err
	}
	if t.Kind() == dsl.ListKind {
		t = t.Elem()
	}
	if t.Kind() != dsl.AnyKind && t.Kind() != dsl.RecordKind {
		return nil, c.Errorf("type", "a row is a record, not %s\nwrite list_of(Row), or leave type out for dicts of strings", t)
	}
	table := &csvTable{row: t, header: c.Bool("header"), escape: c.Bool("escape"), decimal: c.String("decimal")}
	if table.delimiter, err = delimiterArg(c); err != nil {
		return nil, err
	}
	if table.skipped, err = c.AtLeast("skip", 0); err != nil {
		return nil, err
	}
	rows, err := table.read(c.String("text"))
	if err != nil {
		return nil, failed(c, err)
	}
	return starlark.NewList(rows), nil
}

// A csvTable is one reading of a text.
type csvTable struct {
	row            *dsl.Type // a record, or any
	header, escape bool
	decimal        string
	delimiter      rune
	skipped        int // lines before the table

	source io.LimitedReader
	rows   *csv.Reader
	line   int // where the latest row began
}

func (t *csvTable) read(saved string) (rows []starlark.Value, _ error) {
	text, err := textfile.Read(strings.NewReader(saved), 2*len(saved)) // UTF-16 grows by half at most
	if err != nil {
		return nil, err
	}
	for i := 0; i < t.skipped && text != ""; i++ {
		_, text, _ = strings.Cut(text, "\n")
	}
	if first, rest, _ := strings.Cut(text, "\n"); len(first) == len("sep=;") && strings.HasPrefix(first, "sep=") && first[4] != '"' { // a hint for Excel
		t.delimiter, t.skipped, text = cmp.Or(t.delimiter, rune(first[4])), t.skipped+1, rest
	}
	if t.delimiter == 0 {
		if t.delimiter, err = t.findDelimiter(text); err != nil {
			return nil, err
		}
	}
	t.open(text)
	cells, err := t.next()
	if cells == nil {
		return nil, err
	}
	first, firstLine := slices.Clone(cells), t.line
	build, err := t.builder(first, freeDicts+len(text)/bytesForADict)
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", t.line, err)
	}
	if t.header {
		cells, err = t.next()
	}
	least := len(first)
	for t.header && isBlank(first[least-1]) {
		least--
	}
	for ; cells != nil; cells, err = t.next() {
		if len(cells) < least || len(cells) > len(first) && !allBlank(cells[len(first):]) {
			return nil, fmt.Errorf("line %d has %s, and line %d has %d\nput quotes around a cell that holds %q, or say how the file is laid out with delimiter or skip",
				t.line, words.Count(len(cells), "cell"), firstLine, len(first), string(t.delimiter))
		}
		row, err := build(cells[:min(len(cells), len(first))])
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", t.line, err)
		}
		rows = append(rows, row)
	}
	return rows, err
}

func (t *csvTable) open(text string) {
	t.source.R = strings.NewReader(text)
	t.rows = csv.NewReader(&t.source)
	t.rows.Comma, t.rows.FieldsPerRecord, t.rows.ReuseRecord, t.rows.TrimLeadingSpace = t.delimiter, -1, true, !isBlank(string(t.delimiter))
}

// next gives the next row that is not empty, or nil at the end or with an error.
func (t *csvTable) next() ([]string, error) {
	for {
		t.source.N = maxRow
		cells, err := t.rows.Read()
		broken, _ := errors.AsType[*csv.ParseError](err)
		switch {
		case t.source.N == 0 || len(cells) > maxColumns:
			row := "the first row"
			if t.line > 0 {
				row = fmt.Sprint("the row after line ", t.line)
			}
			return nil, dsl.Errorf("limit.size", "%s has more than %d MiB or %d cells; look there for a quote that is never closed", row, maxRow>>20, maxColumns)
		case errors.Is(err, io.EOF):
			return nil, nil
		case errors.Is(err, csv.ErrBareQuote):
			return nil, fmt.Errorf("line %d has a quote inside a cell that does not begin with one\nwrite 5\" nails as \"5\"\" nails\"", t.skipped+broken.Line)
		case errors.Is(err, csv.ErrQuote):
			return nil, fmt.Errorf("line %d has a quoted cell that is never closed, or goes on after it is\nwrite a quote inside it twice, and end it with a quote just before the delimiter", t.skipped+broken.StartLine)
		case err != nil:
			return nil, err
		case allBlank(cells):
			continue
		}
		line, _ := t.rows.FieldPos(0)
		t.line = t.skipped + line
		for i, cell := range cells {
			if t.escape && strings.HasPrefix(cell, "'") && isFormula(cell) {
				cells[i] = cell[1:]
			}
		}
		return cells, nil
	}
}

// findDelimiter gives the one delimiter that splits the first row, or of several the one that splits the next rows alike.
func (t *csvTable) findDelimiter(text string) (rune, error) {
	var splits, fits []rune
	var below rune // splits the second row, though not the first
	for _, delimiter := range ",;\t|" {
		trial := &csvTable{delimiter: delimiter}
		trial.open(text)
		cells, _ := trial.next() // a fault is reported by the reading proper
		width, even := len(cells), true
		for i := 0; i < 20 && even && cells != nil; i++ {
			var err error
			cells, err = trial.next()
			if even = err == nil && (cells == nil || len(cells) == width); i == 0 && width == 1 && len(cells) > 1 && below == 0 {
				below = delimiter
			}
		}
		if width > 1 {
			if splits = append(splits, delimiter); even {
				fits = append(fits, delimiter)
			}
		}
	}
	switch {
	case len(splits) == 1:
		return splits[0], nil
	case len(fits) == 1:
		return fits[0], nil
	case len(splits) > 1:
		return 0, fmt.Errorf("both %q and %q could be between the cells\nsay which, as in delimiter = %[2]q", string(splits[0]), string(splits[1]))
	case below != 0 && below != ',':
		return 0, fmt.Errorf("the first row has one cell, and the next has %q\nif a title comes first, add skip = 1; if there is one column, add delimiter = \",\"", string(below))
	}
	return ',', nil
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

func allBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return !isBlank(cell) })
}
