package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/textfile"
	"github.com/agrun/agrun/interp"
)

// interactive reports whether there is a person at a terminal to ask.
func (c *cli) interactive() bool { return !c.json && isTerminal(c.stdin) && isTerminal(c.stderr) }

// readLines reads in the background, so that waiting for a line can be interrupted.
func readLines(r io.Reader) <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		in := bufio.NewReader(textfile.Lenient(r))
		for {
			line, err := in.ReadString('\n')
			if line != "" {
				lines <- strings.ToValidUTF8(strings.TrimSpace(line), "\uFFFD")
			}
			if err != nil {
				return
			}
		}
	}()
	return lines
}

// readLine prompts for a line. It gives io.EOF at Ctrl-D, and at an interrupt.
func (c *cli) readLine(ctx context.Context, prompt string) (string, error) {
	if c.lines == nil {
		c.lines = readLines(c.stdin)
	}
	if isTerminal(c.stdin) {
		_, _ = fmt.Fprint(c.stderr, printable(prompt))
	}
	select {
	case line, ok := <-c.lines:
		if ok {
			return line, nil
		}
	case <-ctx.Done():
	}
	if isTerminal(c.stdin) {
		c.note("")
	}
	return "", io.EOF
}

// ask has a person fill in a value of a type: a record field by field, a union by
// choosing its variant first, and anything else on one line.
func (c *cli) ask(ctx context.Context, name string, t *dsl.Type) (json.RawMessage, error) {
	switch t.Kind() {
	case dsl.RecordKind:
		return c.askRecord(ctx, t, map[string]json.RawMessage{})
	case dsl.OneOfKind:
		var names []string
		for _, v := range t.Variants() {
			names = append(names, v.String())
		}
		choice, err := c.askLine(ctx, dsl.Field{JSON: name, Type: dsl.Enum(names...)})
		for i, v := range t.Variants() {
			if quoted, _ := json.Marshal(names[i]); string(quoted) != string(choice) {
				continue
			} else if v.Kind() == dsl.RecordKind {
				return c.askRecord(ctx, v, map[string]json.RawMessage{"_type": choice})
			}
			return c.ask(ctx, name, v)
		}
		return nil, err
	}
	return c.askLine(ctx, dsl.Field{JSON: name, Type: t})
}

func (c *cli) askRecord(ctx context.Context, t *dsl.Type, fields map[string]json.RawMessage) (_ json.RawMessage, err error) {
	for _, f := range t.Fields() {
		var value json.RawMessage
		if kind := f.Type.Kind(); f.Default == nil && (kind == dsl.RecordKind || kind == dsl.OneOfKind) {
			c.note("  %s:", f.JSON)
			value, err = c.ask(ctx, f.JSON, f.Type)
		} else {
			value, err = c.askLine(ctx, f)
		}
		if err != nil {
			return nil, err
		}
		if value != nil {
			fields[f.JSON] = value
		}
	}
	return json.Marshal(fields)
}

// askLine asks for one field until it fits. It gives nil for the default.
func (c *cli) askLine(ctx context.Context, f dsl.Field) (json.RawMessage, error) {
	t := f.Type
	if t.Kind() == dsl.OptionalKind {
		t = t.Elem()
	}
	hint := t.String()
	switch t.Kind() {
	case dsl.BoolKind:
		hint = "y/n"
	case dsl.EnumKind:
		hint = strings.Join(t.Values(), ", ")
	}
	if f.Default != nil {
		hint += ", or Enter to skip"
	}
	if f.Doc != "" {
		c.note("  %s", f.Doc)
	}
	f.Name = f.JSON
	alone := dsl.NewRecordType("answer", f) // so that its bounds are checked now
	for {
		line, err := c.readLine(ctx, "  "+f.JSON+" ("+hint+"): ")
		if err != nil || line == "" && f.Default != nil {
			return nil, err
		}
		if line == "" {
			continue
		}
		value := typed(t, line)
		whole, _ := json.Marshal(map[string]json.RawMessage{f.JSON: value})
		if _, err = alone.FromJSON(whole); err == nil {
			return value, nil
		}
		c.note("  %v", err)
	}
}

// typed reads what a person typed as JSON of a type, as far as it can be.
func typed(t *dsl.Type, line string) json.RawMessage {
	switch word := strings.ToLower(line); t.Kind() {
	case dsl.BoolKind:
		if yes := word == "y" || word == "yes" || word == "true"; yes || word == "n" || word == "no" || word == "false" {
			return json.RawMessage(strconv.FormatBool(yes))
		}
	case dsl.EnumKind:
		for _, value := range t.Values() {
			if strings.EqualFold(value, line) {
				line = value
			}
		}
	case dsl.StrKind:
	default:
		if json.Valid([]byte(line)) {
			return json.RawMessage(line)
		}
	}
	quoted, _ := json.Marshal(line)
	return quoted
}

// askPause has the person answer a pause. It reports false if they leave it open.
func (a *app) askPause(ctx context.Context, p interp.Pause) (answered bool, err error) {
	c := a.cli
	c.note("%s %s asks: %s (%s leaves it open)", mark("waiting"), p.Step, p.Name, endOfInput)
	if string(p.Payload) != "null" {
		payload, _ := json.MarshalIndent(p.Payload, "  ", "  ") // whole, since this is what is approved
		c.note("  %s", payload)
	}
	for {
		answer, err := c.ask(ctx, p.Name, p.Decision)
		if err != nil {
			return false, ctx.Err()
		}
		if closed, err := a.answer(ctx, p, answer); closed || err != nil {
			return closed, err
		}
	}
}

// answer gives a pause what the person typed. It reports false if they must be asked again.
func (a *app) answer(ctx context.Context, p interp.Pause, decision any) (closed bool, _ error) {
	_, err := a.engine.Resume(ctx, p.ID, decision)
	late := errors.Is(err, interp.ErrConflict) || errors.Is(err, interp.ErrNotFound) // someone else was first
	if late || errors.Is(err, interp.ErrInvalid) {
		a.cli.note("%v", err)
		return late, nil
	}
	return err == nil, err
}
