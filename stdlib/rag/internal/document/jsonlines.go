package document

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// readJSONLines makes a document of each line. It is cited by its _id, or else
// by its line. Unless it has the BEIR layout (_id, title, text), it shows every
// value under its key.
func (r *Reader) readJSONLines(src io.Reader, emit func(Chunk)) error {
	lines := bufio.NewScanner(src)
	lines.Buffer(nil, MaxSize)
	var skipped Skipped
	read, number := 0, 0
	for lines.Scan() {
		number++
		line := string(bytes.TrimSpace(lines.Bytes()))
		if line == "" {
			continue
		}
		if err := checkJSON(line); err != nil {
			if skipped.Lines++; skipped.First == nil {
				skipped.First = fmt.Errorf("line %d %w", number, err)
			}
			continue
		}
		read++
		record := gjson.Parse(line)
		var id, title, text gjson.Result
		for key, value := range record.ForEach {
			switch key.Str {
			case "_id":
				id = value
			case "title":
				title = value
			case "text":
				text = value
			}
		}
		anchor := "L" + strconv.Itoa(number)
		if id.Str != "" || id.Type == gjson.Number {
			anchor = id.String()
		}
		if id.Exists() && text.Type == gjson.String {
			r.emitProse(anchor, title.String(), text.Str, emit)
			continue
		}
		var values strings.Builder
		flatten(&values, "", record)
		r.emitProse(anchor, "", values.String(), emit)
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d is longer than %d MiB; put each document on a line of its own", number+1, MaxSize>>20)
	case err != nil:
		return err
	case skipped.Lines > 0 && skipped.Lines > read:
		return fmt.Errorf("%w; JSON Lines has one whole JSON value on each line", skipped.First)
	case skipped.Lines > 0:
		return &skipped
	}
	return nil
}

// checkJSON bounds the nesting of a line before anything recurses into it.
func checkJSON(line string) error {
	const maxNesting = 128
	if strings.Count(line, "[")+strings.Count(line, "{") > maxNesting {
		depth, quoted := 0, false
		for i := 0; i < len(line); i++ {
			switch c := line[i]; {
			case c == '\\':
				i++
			case c == '"':
				quoted = !quoted
			case !quoted && (c == ']' || c == '}'):
				depth--
			case !quoted && (c == '[' || c == '{'):
				if depth++; depth > maxNesting {
					return fmt.Errorf("is nested more than %d deep", maxNesting)
				}
			}
		}
	}
	if !gjson.Valid(line) {
		return errors.New("is not valid JSON")
	}
	return nil
}

// flatten writes a "key: value" line for each scalar in value.
func flatten(out *strings.Builder, name string, value gjson.Result) {
	switch {
	case value.Type == gjson.JSON:
		for key, item := range value.ForEach {
			flatten(out, clip(strings.Trim(name+"."+key.Str, ".")), item)
		}
	case value.String() != "":
		if name != "" {
			out.WriteString(name + ": ")
		}
		out.WriteString(value.String() + "\n")
	}
}
