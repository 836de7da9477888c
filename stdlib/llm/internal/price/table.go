package price

import (
	_ "embed"
	"strconv"
	"strings"
	"time"
)

// table is searched as text: an app names a few models, once each.
//
//go:embed table.tsv
var table string

// Listed returns the list price, on the given day, of a model named as in
// "anthropic/claude-sonnet-4-6". A dated snapshot that is not listed by itself has
// the price of its model. No other name is guessed at.
func Listed(name string, day time.Time) (*Price, bool) {
	name = strings.ToLower(name)
	for _, candidate := range []string{name, undated(name)} {
		if p := find(candidate, day.UTC().Format(time.DateOnly)); p != nil {
			return p, true
		}
	}
	return nil, false
}

func undated(name string) string {
	for _, layout := range []string{"-20060102", "-2006-01-02"} {
		if cut := len(name) - len(layout); cut > 0 {
			if _, err := time.Parse(layout, name[cut:]); err == nil {
				return name[:cut]
			}
		}
	}
	return strings.TrimSuffix(name, "-latest")
}

// find reads a model's rows, which are in order of their first day.
func find(name, day string) (p *Price) {
	for rest := table; ; {
		var found bool
		if _, rest, found = strings.Cut(rest, "\n"+name+"\t"); !found {
			return p
		}
		row, _, _ := strings.Cut(rest, "\n")
		fields := strings.Split(row, "\t")
		if fields[0] > day {
			return p
		}
		var n [10]int64
		for i, field := range fields[1:] {
			n[i], _ = strconv.ParseInt(field, 10, 64)
		}
		p = &Price{Window: n[0], Rates: Rates{n[1], n[2], n[3], n[4]}, LongAbove: n[5], Long: Rates{n[6], n[7], n[8], n[9]}}
	}
}
