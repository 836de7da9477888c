// Command bench runs agrun and its peers in turn, and prints medians and ratios.
//
// It is a module of its own, so that the peers stay out of agrun's go.mod.
//
//	go run . [-rounds N] [-large] [-soak TIME] [SUITE...]
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// A suite measures one part of the product, and prints its tables as Markdown.
type suite struct {
	name string
	run  func(*bench)
}

// onlyByName is the suite that is too long to be among the default ones.
const onlyByName = "soak"

func suites() []suite {
	return []suite{
		{"engine", engineSuite},
		{"command", commandSuite},
		{"scale", scaleSuite},
		{"postgres", postgresSuite},
		{"reload", reloadSuite},
		{"rag", ragSuite},
		{"agent", agentSuite},
		{"web", webSuite},
		{"hub", hubSuite},
		{"mcp", mcpSuite},
		{"mesh", meshSuite},
		{"wide", wideSuite},
		{onlyByName, soakSuite},
	}
}

// A bench is what every suite is given.
type bench struct {
	rounds int  // how often each side runs; the median is reported
	large  bool // whether to run the slow, large sizes too
	soak   time.Duration
	tmp    string // removed at the end
	binary string
}

func main() {
	log.SetFlags(0)
	b := new(bench)
	flag.IntVar(&b.rounds, "rounds", 5, "how often each side runs")
	flag.BoolVar(&b.large, "large", false, "run the slow, large sizes too")
	flag.DurationVar(&b.soak, "soak", 20*time.Minute, "how long the soak suite lasts")
	flag.Parse()
	b.tmp = must(os.MkdirTemp("", "agrun-bench-"))
	defer os.RemoveAll(b.tmp) //nolint:errcheck // only scratch files
	all := suites()
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(all, func(s suite) bool { return s.name == name }) {
			log.Panicf("there is no suite named %s", name)
		}
	}
	for _, s := range all {
		switch {
		case flag.NArg() == 1 && flag.Arg(0) == s.name:
			fmt.Printf("\n## %s\n", s.name)
			s.run(b)
		case flag.NArg() == 0 && s.name != onlyByName || slices.Contains(flag.Args(), s.name):
			alone(s.name)
		}
	}
}

// alone runs a suite in a process of its own. A command's peak memory reads as no less than
// that of the process which started it, so one suite's heap would show in the next one's figures.
func alone(suite string) {
	flags := slices.Clone(os.Args[1 : len(os.Args)-flag.NArg()])
	cmd := exec.Command(must(os.Executable()), append(flags, suite)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	check(cmd.Run())
}

// dir makes an empty directory.
func (b *bench) dir() string { return must(os.MkdirTemp(b.tmp, "")) }

// agrun builds the command once, and gives its path.
func (b *bench) agrun() string {
	if b.binary == "" {
		b.binary = filepath.Join(b.tmp, "agrun")
		build := exec.Command("go", "build", "-o", b.binary, "./cmd/agrun")
		build.Dir, build.Env, build.Stderr = "..", append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		check(build.Run())
	}
	return b.binary
}

// A measurement that went wrong is worth nothing, so any error ends the run.
func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
