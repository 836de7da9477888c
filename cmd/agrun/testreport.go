package main

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agrun/agrun/stdlib/scenario"
)

// A testReport prints scenarios' results as they come, and sums them up.
type testReport struct {
	cli     *cli
	verbose bool
	began   time.Time
	cases   []testCase
	reached map[scenario.Node]bool
}

type testCase struct {
	File      string  `json:"file"`
	Status    string  `json:"status"` // passed, failed or skipped
	Seconds   float64 `json:"seconds"`
	Rewritten bool    `json:"rewritten,omitempty"`
	Log       string  `json:"log,omitempty"`
}

func (r *testReport) printf(format string, args ...any) {
	if !r.cli.json {
		_, _ = fmt.Fprintln(r.cli.stdout, printable(fmt.Sprintf(format, args...))) // the status says how it went
	}
}

func (r *testReport) add(file string, result scenario.Result) {
	c, mark := testCase{File: file, Status: "passed", Seconds: result.Took.Round(time.Millisecond).Seconds(), Rewritten: result.Rewritten}, "ok  "
	if result.Failed {
		c.Status, mark = "failed", "FAIL"
	} else if result.Skipped {
		c.Status, mark = "skipped", "skip"
	}
	if result.Failed || r.verbose {
		c.Log = result.Log
	}
	remark := ""
	if c.Rewritten {
		remark = ", rewritten"
	}
	r.printf("%s %s (%.2fs%s)", mark, file, c.Seconds, remark)
	for line := range strings.Lines(c.Log) {
		r.printf("%s", strings.TrimRight("    "+line, " \n"))
	}
	if r.cases = append(r.cases, c); r.reached == nil {
		r.reached = map[scenario.Node]bool{}
	}
	for _, n := range result.Nodes {
		reached := n.Reached
		n.Reached = false
		r.reached[n] = r.reached[n] || reached
	}
}

func (r *testReport) count(status string) (n int) {
	for _, c := range r.cases {
		if c.Status == status {
			n++
		}
	}
	return n
}

func (r *testReport) finish() error {
	unreached := []scenario.Node{}
	for n, reached := range r.reached {
		if !reached {
			unreached = append(unreached, n)
		}
	}
	slices.SortFunc(unreached, func(a, b scenario.Node) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.ID, b.ID))
	})
	if r.cli.json {
		return r.cli.printJSON(map[string]any{"ok": r.count("failed") == 0, "scenarios": r.cases, "nodes": len(r.reached), "unreached": unreached})
	}
	if len(unreached) > 0 && r.count("failed") == 0 { // a failure stops short of much
		r.printf("no scenario reached %d of %d nodes:", len(unreached), len(r.reached))
		for _, n := range unreached {
			r.printf("    %s:%d:%d: %s", n.File, n.Line, n.Column, n.ID)
		}
	}
	var counts []string
	for _, status := range []string{"passed", "failed", "skipped"} {
		if n := r.count(status); n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, status))
		}
	}
	r.printf("%s in %.2fs", strings.Join(counts, ", "), time.Since(r.began).Seconds())
	return nil
}

func (r *testReport) writeJUnit(file string) error {
	type remark struct {
		Message string `xml:"message,attr,omitempty"`
		Text    string `xml:",chardata"`
	}
	type testcase struct {
		Name    string  `xml:"name,attr"`
		Class   string  `xml:"classname,attr"`
		File    string  `xml:"file,attr"`
		Time    float64 `xml:"time,attr"`
		Failure *remark `xml:"failure"`
		Skipped *remark `xml:"skipped"`
	}
	var report struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   struct {
			Name     string     `xml:"name,attr"`
			Tests    int        `xml:"tests,attr"`
			Failures int        `xml:"failures,attr"`
			Skipped  int        `xml:"skipped,attr"`
			Time     float64    `xml:"time,attr"`
			Cases    []testcase `xml:"testcase"`
		} `xml:"testsuite"`
	}
	s := &report.Suite
	s.Name, s.Tests, s.Failures, s.Skipped = "agrun", len(r.cases), r.count("failed"), r.count("skipped")
	s.Time = time.Since(r.began).Round(time.Millisecond).Seconds()
	for _, c := range r.cases {
		t := testcase{Name: strings.TrimSuffix(filepath.Base(c.File), ".txtar"), Class: filepath.ToSlash(filepath.Dir(c.File)), File: c.File, Time: c.Seconds}
		switch c.Status {
		case "failed":
			_, reason, _ := strings.Cut("\n"+c.Log, "\nFAIL: ")
			reason, _, _ = strings.Cut(reason, "\n")
			t.Failure = &remark{reason, c.Log}
		case "skipped":
			t.Skipped = &remark{}
		}
		s.Cases = append(s.Cases, t)
	}
	text, err := xml.MarshalIndent(report, "", "  ")
	if err == nil {
		err = os.MkdirAll(filepath.Dir(file), 0o750)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(file, []byte(xml.Header+string(text)+"\n"), 0o644)
}
