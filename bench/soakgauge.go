package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A sample is what the server held at one moment.
type sample struct {
	at     time.Duration
	keyed  int64
	values [4]float64 // one for each of gauges
}

// A gauge has levelled off if it ends within a share, and a margin, of where it stood.
type gauge struct {
	name          string
	share, margin float64
}

func gauges() [4]gauge {
	return [...]gauge{{"Resident memory, MB", 0.1, 4}, {"Goroutines", 0, 10}, {"Descriptors", 0, 10}, {"State, MB", 0.1, 1}}
}

const (
	stateGauge = 3
	// tombstoneMB is room for what stays of a run whose id its caller chose.
	tombstoneMB = 150 / 1e6
)

// sample needs Linux's /proc. Memory leaves out mapped files, which the system takes back
// at will. The state is counted in blocks, since its file is lengthened in large steps, ahead of need.
func (s *soakServer) sample(began time.Time, keyed int64) sample {
	proc := fmt.Sprint("/proc/", s.process().Process.Pid)
	status := strings.ReplaceAll(string(must(os.ReadFile(proc+"/status"))), " kB", "")
	var size int64
	check(filepath.WalkDir(filepath.Join(s.dir, ".agrun"), func(_ string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			if info, err := e.Info(); err == nil { // it may just have been removed
				size += info.Sys().(*syscall.Stat_t).Blocks * 512
			}
		}
		return err
	}))
	return sample{time.Since(began), keyed, [...]float64{
		sumLines(status, "RssAnon:") / 1e3, s.metric("go_goroutines"), float64(len(must(os.ReadDir(proc + "/fd")))), float64(size) / 1e6,
	}}
}

// sumLines adds up the last words of the lines that have the prefix, of which there must be one.
func sumLines(text, prefix string) (sum float64) {
	found := false
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); strings.HasPrefix(line, prefix) {
			sum, found = sum+must(strconv.ParseFloat(words[len(words)-1], 64)), true
		}
	}
	if !found {
		check(fmt.Errorf("nothing reports %s", prefix))
	}
	return sum
}

func medianOf(samples []sample) sample {
	m := samples[len(samples)/2]
	for g := range m.values {
		values := make([]float64, len(samples))
		for i, s := range samples {
			values[i] = s.values[g]
		}
		slices.Sort(values)
		m.values[g] = values[len(values)/2]
	}
	return m
}

// judge prints the last process's samples, and compares their last third with the
// one before. The first is left to warm up.
func judge(samples []sample) (err error) {
	const rows = 12
	all := gauges()
	header("At", all[0].name, all[1].name, all[2].name, all[3].name)
	for part := range slices.Chunk(samples, (len(samples)+rows-1)/rows) {
		m := medianOf(part)
		row(m.at.Round(time.Second).String(), fmt.Sprintf("%.1f", m.values[0]), fmt.Sprint(m.values[1]), fmt.Sprint(m.values[2]), fmt.Sprintf("%.1f", m.values[3]))
	}
	third := len(samples) / 3
	middle, last := medianOf(samples[third:2*third]), medianOf(samples[2*third:])
	for g, gauge := range all {
		most := middle.values[g]*(1+gauge.share) + gauge.margin
		if g == stateGauge {
			most += float64(last.keyed-middle.keyed) * tombstoneMB
		}
		if last.values[g] > most {
			err = errors.Join(err, fmt.Errorf("%s did not level off: it went from %.1f to %.1f, and the most is %.1f", gauge.name, middle.values[g], last.values[g], most))
		}
	}
	return err
}
