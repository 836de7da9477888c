package hub

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

func (t Tally) spent() string {
	if t.Unpriced {
		return t.Spend.String() + " and unknown"
	}
	return t.Spend.String()
}

// Text sums the hub up for a terminal. It leaves out the damage.
func (h *Hub) Text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "applications: %d, runs: %d, traces: %d\n", len(h.Applications), h.Runs, h.Traces)
	if h.Orphans > 0 {
		fmt.Fprintf(&b, "runs whose caller is missing from the records: %d\n", h.Orphans)
	}
	table := func(head string, count int, cells func(i int) []any) {
		if count == 0 {
			return
		}
		var aligned strings.Builder
		w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
		_, _ = fmt.Fprintln(w, head) // into memory
		for i := range count {
			for _, cell := range cells(i) {
				_, _ = fmt.Fprint(w, strings.Join(strings.Fields(fmt.Sprint(cell)), " "), "\t")
			}
			_, _ = fmt.Fprintln(w)
		}
		_ = w.Flush()
		b.WriteString("\n")
		for line := range strings.Lines(aligned.String()) {
			b.WriteString(strings.TrimRight(line, " \n") + "\n")
		}
	}
	when := func(holds bool, text string) string {
		if !holds {
			return ""
		}
		return text
	}
	table("APPLICATION\tVERSION\tRUNS\tFAILED\tSPEND\t", len(h.Applications), func(i int) []any {
		a := h.Applications[i]
		return []any{a.Name, a.Version, a.Count, a.Errors, a.spent(), when(!a.Described, "no snapshot")}
	})
	table("CALLER\tCONTRACT\tCALLS\tERRORS\tSPEND\tOTHER SIDE MISSING\t", len(h.Links), func(i int) []any {
		l := h.Links[i]
		return []any{l.From, l.To, l.Count, l.Errors, l.spent(), l.Unanswered, when(l.Broken, "broken")}
	})
	for _, p := range h.Problems {
		fmt.Fprintf(&b, "\n%s (%s)\n", p.Message, p.Code)
	}
	if len(h.Problems) > 0 {
		b.WriteString("    for the fields at fault and who is affected: agrun check --federation SNAPSHOTS\n")
	}
	table("MODEL STEP\tIN\tCALLS\tREPEATS\tSTABILITY\tSPEND\t", len(h.Radar), func(i int) []any {
		s := h.Radar[i]
		return []any{s.Step, s.Application, s.Count, s.Repeats, when(s.Repeats > 0, fmt.Sprintf("%.1f%%", 100*s.Stability)), s.spent(), when(s.Candidate, "candidate")}
	})
	for _, s := range h.Radar {
		if s.Switch != "" {
			fmt.Fprintf(&b, "\nIn place of %s in %s, this would have spared %d of %d model calls:\n\n%s\n", s.Step, s.Application, s.Covered, s.Count, s.Switch)
		} else if s.Candidate {
			fmt.Fprintf(&b, "\n%s in %s is stable. %s\n", s.Step, s.Application, s.Advice)
		}
	}
	return b.String()
}
