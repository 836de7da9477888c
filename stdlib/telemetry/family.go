package telemetry

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// maxSeries bounds a family whose labels a script builds from its input.
	maxSeries = 2000
	// overflow is each label of the series that takes all beyond that.
	overflow = "_other"
)

// A family is a counter or a histogram, with one series for each set of label values.
type family struct {
	name, help string
	labels     []string
	unit       float64         // how many of what is added make one of what is shown
	bounds     []time.Duration // nil for a counter

	mu     sync.Mutex
	series map[[3]string]*series
}

type series struct {
	total   int64   // of a counter, which keeps money exact
	sum     float64 // of a histogram
	buckets []int64 // the last is past every bound
}

func counter(name, help string, unit float64, labels ...string) *family {
	return &family{name: name, help: help, labels: labels, unit: unit, series: map[[3]string]*series{}}
}

func histogram(name, help string, bounds []time.Duration, labels ...string) *family {
	f := counter(name, help, float64(time.Second), labels...)
	f.bounds = bounds
	return f
}

func (f *family) add(n int64, values ...string) {
	var key [3]string
	for i, v := range values {
		key[i] = strings.ToValidUTF8(v, "\ufffd")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	s := f.series[key]
	if s == nil && len(f.series) >= maxSeries {
		key = [3]string{overflow, overflow, overflow}
		s = f.series[key]
	}
	if s == nil {
		s = &series{buckets: make([]int64, len(f.bounds)+1)}
		f.series[key] = s
	}
	bucket, _ := slices.BinarySearch(f.bounds, time.Duration(n))
	s.buckets[bucket]++
	s.total += n
	s.sum += float64(n)
}

func (f *family) write(out *bytes.Buffer) {
	kind := "histogram"
	if f.bounds == nil {
		kind = "counter"
	}
	heading(out, f.name, f.help, kind)
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, key := range slices.SortedFunc(maps.Keys(f.series), func(a, b [3]string) int { return slices.Compare(a[:], b[:]) }) {
		pairs := make([]string, len(f.labels))
		for i, label := range f.labels {
			pairs[i] = label + `="` + escape.Replace(key[i]) + `"`
		}
		s, labels := f.series[key], strings.Join(pairs, ",")
		if f.bounds == nil {
			sample(out, f.name, labels, float64(s.total)/f.unit)
			continue
		}
		var count int64
		for i, n := range s.buckets {
			bound := "+Inf"
			if count += n; i < len(f.bounds) {
				bound = number(f.bounds[i].Seconds())
			}
			sample(out, f.name+"_bucket", labels+`,le="`+bound+`"`, float64(count))
		}
		sample(out, f.name+"_sum", labels, s.sum/f.unit)
		sample(out, f.name+"_count", labels, float64(count))
	}
}

func heading(out *bytes.Buffer, name, help, kind string) {
	fmt.Fprintf(out, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

func sample(out *bytes.Buffer, name, labels string, value float64) {
	if labels != "" {
		name += "{" + labels + "}"
	}
	out.WriteString(name + " " + number(value) + "\n")
}

func gauge(out *bytes.Buffer, name, help string, value float64) {
	heading(out, name, help, "gauge")
	sample(out, name, "", value)
}

func number(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }
