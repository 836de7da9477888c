package document

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// maxRow bounds a row, each of whose cells takes some 60 bytes to read.
const maxRow = 4 << 20

// readCSV makes a chunk of each row, with every cell under its column's name.
// Rows are numbered as a spreadsheet shows a clean file: the header is row 1,
// however many lines it takes, and empty rows and lines above the header do not count.
func (r *Reader) readCSV(src io.Reader, emit func(Chunk)) error {
	const sampleSize = 64 << 10
	buffered := bufio.NewReaderSize(src, sampleSize)
	sample, _ := buffered.Peek(sampleSize) // An error comes again from the reads below.
	separator, width := layout(sample)
	limited := &io.LimitedReader{R: buffered}
	rows := newCSVReader(limited, separator)
	var header []string
	var first [][]string // the rows that wait for the header to be known
	number, lastLine := 1, 0
	emitRow := func(cells []string) {
		number++
		r.emitProse("row="+strconv.Itoa(number), "", labelled(header, cells), emit)
	}
	settle := func() {
		header, first = joinHeader(first)
		for _, cells := range first {
			emitRow(cells)
		}
	}
	for {
		limited.N = maxRow
		cells, err := rows.Read()
		switch {
		case limited.N == 0:
			return fmt.Errorf("the row below line %d is longer than %d MiB; look there for a quote that is never closed", lastLine, maxRow>>20)
		case errors.Is(err, io.EOF):
			if header == nil && first != nil {
				settle()
			}
			if number == 1 {
				r.emitProse("", "", labelled(nil, header), emit)
			}
			return nil
		case err != nil:
			return err
		}
		if lastLine, _ = rows.FieldPos(len(cells) - 1); runsOn(cells[len(cells)-1], separator, width) {
			return fmt.Errorf("line %d opens a quote that is never closed, which would swallow the rows below; close it", lastLine)
		}
		above := header == nil && first == nil
		switch n := filled(cells); {
		case n == 0, above && len(cells[0]) <= len("sep=;") && strings.HasPrefix(cells[0], "sep="):
		case above && n*2 <= width && (n == 1 || len(cells) < width):
			r.emitProse("", "", strings.Join(cells, " "), emit)
		case header != nil:
			emitRow(cells)
		default:
			if first = append(first, cells); len(first) == headerRows {
				settle()
			}
		}
	}
}

func newCSVReader(src io.Reader, separator rune) *csv.Reader {
	rows := csv.NewReader(src)
	rows.Comma, rows.FieldsPerRecord = separator, -1
	// People type 5" nails, and a space after a comma.
	rows.LazyQuotes, rows.TrimLeadingSpace = true, separator != '\t'
	return rows
}

// runsOn reports whether a row's last cell is the rest of the file: it ends with
// the file's last line break, and its later lines look like rows.
func runsOn(cell string, separator rune, width int) bool {
	_, below, found := strings.Cut(cell, "\n")
	return found && width > 1 && strings.HasSuffix(below, "\n") &&
		strings.Count(below, string(separator)) >= strings.Count(below, "\n")*(width-1)
}

// layout finds the separator that gives the most rows of one width, and that
// width. Where two do as well, commas lose: they also occur in prose and numbers.
func layout(sample []byte) (separator rune, width int) {
	const none = '\x1f'
	separator, width = none, 1
	best := 0
	for _, candidate := range "\t;,|" {
		rows := newCSVReader(bytes.NewReader(sample), candidate)
		rowsOf, total := map[int]int{}, 0
		for range 100 {
			cells, err := rows.Read()
			if err != nil {
				break
			}
			if filled(cells) == 0 {
				continue
			}
			total++
			n := len(cells)
			rowsOf[n]++
			// In a file of one column, a few commas are only punctuation.
			if n > 1 && rowsOf[n]*2 >= total && rowsOf[n] > best && (rowsOf[n] > 1 || total == 1) {
				separator, width, best = candidate, n, rowsOf[n]
			}
		}
	}
	return separator, width
}

func filled(cells []string) int {
	return len(slices.DeleteFunc(slices.Clone(cells), isEmpty))
}

// labelled puts each cell under its column's name. A row with more cells than there are
// columns has a separator too many at a place unknown, so its names and cells stay apart.
func labelled(header, cells []string) string {
	if header != nil && len(cells) > len(header) && filled(cells[len(header):]) > 0 {
		return clip(strings.Join(header, " | ")) + "\n" + strings.Join(cells, " | ")
	}
	var text strings.Builder
	for i, cell := range cells {
		if cell = strings.TrimSpace(cell); cell == "" {
			continue
		}
		if i < len(header) && header[i] != "" && text.Len() < maxRow {
			text.WriteString(header[i] + ": ")
		}
		text.WriteString(cell + "\n")
	}
	return text.String()
}
