package scenario

import (
	"encoding/json"
	"flag"
	"io"
	"reflect"
	"strings"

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
// wanted value is JSON, or else a string as it is.
func jsonCommand(ts *testscript.TestScript, neg bool, args []string) {
	var file, set string
	args = parse(ts, args, func(f *flag.FlagSet) {
		f.StringVar(&file, "file", "stdout", "")
		f.StringVar(&set, "set", "", "")
	})
	if len(args) < 1 || len(args) > 2 {
		ts.Fatalf("usage: json [-file FILE] [-set VARIABLE] PATH [VALUE]")
	}
	text := ts.ReadFile(file)
	if !gjson.Valid(text) {
		ts.Fatalf("%s is not JSON:\n%s", file, text)
	}
	got := gjson.Get(text, args[0])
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
		ts.Fatalf("%s\n got: %s\nwant: %s", args[0], got.Raw, args[1])
	}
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
