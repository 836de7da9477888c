package scenario

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"
)

// parse reads a command's flags, and gives the arguments after them.
func parse(ts *testscript.TestScript, args []string, define func(*flag.FlagSet)) []string {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	define(flags)
	ts.Check(flags.Parse(args))
	return flags.Args()
}

// jsonCommand compares the value at a GJSON path, or keeps it in a variable. The
// wanted value is JSON, @FILE.json, or else a string as it is.
func jsonCommand(ts *testscript.TestScript, neg bool, args []string) {
	var file, set string
	args = parse(ts, args, func(f *flag.FlagSet) {
		f.StringVar(&file, "file", "stdout", "")
		f.StringVar(&set, "set", "", "")
	})
	if len(args) < 1 || len(args) > 2 {
		ts.Fatalf("usage: json [-file FILE] [-set VARIABLE] PATH [VALUE]")
	}
	if strings.HasSuffix(args[0], ".") {
		ts.Fatalf("the path %s ends in a dot; put a path that has # in single quotes, since # begins a comment", args[0])
	}
	text := ts.ReadFile(file)
	if !gjson.Valid(text) {
		ts.Fatalf("%s is not JSON:\n%s", file, text)
	}
	got := gjson.Get(text, args[0])
	if len(args) == 2 && strings.HasPrefix(args[1], "@") && strings.HasSuffix(args[1], ".json") {
		args[1] = textArg(ts, args[1])
	}
	if set != "" {
		ts.Setenv(set, got.String())
	}
	switch {
	case len(args) == 1 && got.Exists() == neg:
		ts.Fatalf("%s: present is %t, want %t", args[0], neg, !neg)
	case len(args) == 1:
	case !got.Exists():
		ts.Fatalf("%s has nothing at %s", file, args[0])
	case equal(got, args[1]) && neg:
		ts.Fatalf("%s is %s, and should not be", args[0], got.Raw)
	case !equal(got, args[1]) && !neg:
		ts.Fatalf("%s", difference(args[0], got, args[1]))
	}
}

// difference shows two short values one above the other, and longer ones as a diff.
func difference(path string, got gjson.Result, want string) string {
	const short = 80
	if !gjson.Valid(want) || !got.IsObject() && !got.IsArray() || max(len(got.Raw), len(want)) <= short {
		return fmt.Sprintf("%s\n got: %s\nwant: %s", path, got.Raw, want)
	}
	lines := func(text string) []byte {
		indented, _ := json.MarshalIndent(exact(text), "", "  ") // it was just decoded
		return append(indented, '\n')
	}
	_, changes, _ := strings.Cut(string(diff.Diff("want", lines(want), "got", lines(got.Raw))), "\n")
	return path + " differs\n" + changes
}

func equal(got gjson.Result, want string) bool {
	if got.Type == gjson.String && got.Str == want {
		return true
	}
	return gjson.Valid(want) && reflect.DeepEqual(exact(got.Raw), exact(want))
}

// exact decodes valid JSON without rounding its numbers.
func exact(text string) (v any) {
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	_ = d.Decode(&v)
	return v
}
