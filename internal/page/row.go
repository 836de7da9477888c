package page

import (
	"time"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
)

// A Row is one line of a timeline. The rows inside it follow it, one deeper.
type Row struct {
	Depth    int     `json:"depth"`
	Name     string  `json:"name"`
	Kind     string  `json:"kind"`
	Status   string  `json:"status"`
	Node     string  `json:"node,omitempty"`
	Branch   string  `json:"branch,omitempty"`
	Start    float64 `json:"start"` // in milliseconds from the timeline's origin
	Took     float64 `json:"took"`  // negative until it has ended
	Attempts int     `json:"attempts,omitempty"`
	Spend    float64 `json:"spend,omitempty"` // in dollars, to show and never to sum
}

// SetSpend sets Spend, if there is any and its price is known.
func (r *Row) SetSpend(s *interp.Spend) {
	if s != nil && s.Total != nil {
		r.Spend = float64(*s.Total) / float64(dsl.Dollar)
	}
}

// SetTimes sets Start and Took. Either time may be zero.
func (r *Row) SetTimes(origin, started, ended time.Time) {
	millis := func(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
	if r.Took = -1; !started.IsZero() {
		if r.Start = millis(started.Sub(origin)); !ended.IsZero() {
			r.Took = max(0, millis(ended.Sub(started)))
		}
	}
}
