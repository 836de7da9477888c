package document

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/internal/jsoncheck"
	"github.com/agrun/agrun/internal/textfile"
)

// readJSONLines makes a document of each line.
func (r *Reader) readJSONLines(src io.Reader, emit func(Chunk)) error {
	lines := textfile.Lines(src, MaxSize)
	skipped := Skipped{Unit: "line"}
	read, number := 0, 0
	for lines.Scan() {
		number++
		line := string(bytes.TrimSpace(lines.Bytes()))
		if line == "" {
			continue
		}
		if err := checkJSON(line); err != nil {
			if skipped.Count++; skipped.First == nil {
				skipped.First = fmt.Errorf("line %d %w", number, err)
			}
			continue
		}
		read++
		r.readRecord(gjson.Parse(line), number, emit)
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d is longer than %d MiB; put each document on a line of its own", number+1, MaxSize>>20)
	case err != nil:
		return err
	case skipped.Count > 0 && skipped.Count > read:
		return fmt.Errorf("%w; JSON Lines has one whole JSON value on each line", skipped.First)
	case skipped.Count > 0:
		return &skipped
	}
	return nil
}

// readRecord cites a record by its _id, or else by its line, and shows each value under its
// key. In the BEIR layout, title and text stand bare, and metadata is left out.
func (r *Reader) readRecord(record gjson.Result, line int, emit func(Chunk)) {
	const maxID = 1000 // each chunk repeats it
	var id, title, text gjson.Result
	others := false
	for key, value := range record.ForEach {
		switch key.Str {
		case "_id":
			id = value
		case "title":
			title = value
		case "text":
			text = value
		default:
			others = others || key.Str != "metadata"
		}
	}
	anchor := "L" + strconv.Itoa(line)
	if (id.Str != "" || id.Type == gjson.Number) && len(id.Raw) <= maxID {
		anchor = id.String()
	}
	values := flattener{room: 1000 + 4*len(record.Raw)}
	if !id.Exists() || text.Type != gjson.String {
		values.add("", record)
		r.emitProse(anchor, "", values.String(), emit)
		return
	}
	body := text.Str
	if others {
		for key, value := range record.ForEach {
			if !slices.Contains([]string{"_id", "title", "text", "metadata"}, key.Str) {
				values.add(clip(key.Str), value)
			}
		}
		body += "\n\n" + values.String()
	}
	r.emitProse(anchor, title.String(), body, emit)
}

// checkJSON bounds the nesting of a line before anything recurses into it.
func checkJSON(line string) error {
	const maxNesting = 128
	if jsoncheck.Deeper(line, maxNesting) {
		return fmt.Errorf("is nested more than %d deep", maxNesting)
	}
	if !gjson.Valid(line) {
		return errors.New("is not valid JSON")
	}
	return nil
}

// A flattener writes a "key: value" line for each scalar.
type flattener struct {
	strings.Builder
	room int // for keys, since each item of a list repeats one
}

func (f *flattener) add(name string, value gjson.Result) {
	switch {
	case value.Type == gjson.JSON:
		for key, item := range value.ForEach {
			if key.Str == "" {
				f.add(name, item)
			} else {
				f.add(clip(strings.TrimPrefix(name+"."+key.Str, ".")), item)
			}
		}
	case value.String() != "":
		if f.room -= len(name); name != "" && f.room > 0 {
			f.WriteString(name + ": ")
		}
		f.WriteString(value.String() + "\n")
	}
}
