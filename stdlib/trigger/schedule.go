package trigger

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/netresearch/go-cron"
)

// A schedule gives the moments at which a cron fires.
//
// One that names its hours follows the clock on the wall: it fires once for a time
// that occurs twice, and at the change for a time that is skipped. One for every
// hour follows elapsed time.
type schedule struct {
	spec cron.SpecSchedule
	zone *time.Location
}

func parseSchedule(text string, zone *time.Location) (*schedule, error) {
	text = strings.TrimSpace(text)
	if strings.Contains(text, "=") {
		return nil, errors.New("give the time zone as tz")
	}
	if strings.HasPrefix(text, "@") {
		text = strings.ToLower(text)
	}
	const options = cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom | cron.Extended
	parsed, err := cron.MustNewParser(options).WithMaxSearchYears(50).Parse(text)
	if err != nil {
		return nil, err
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, fmt.Errorf("%s names no fixed times, so workers could not agree on them", text)
	}
	s := &schedule{*spec, zone}
	if s.spec.Location = time.UTC; s.everyHour() {
		s.spec.Location = zone
	}
	if s.next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, errors.New("that day never comes")
	}
	return s, nil
}

func (s *schedule) everyHour() bool {
	const all = 1<<24 - 1
	return s.spec.Hour&all == all
}

// next gives the first firing after a moment, or zero if there is none.
func (s *schedule) next(after time.Time) time.Time {
	if s.everyHour() {
		return s.spec.Next(after.In(s.zone))
	}
	_, offset := after.In(s.zone).Zone()
	wall := after.UTC().Add(time.Duration(offset) * time.Second)
	for {
		if wall = s.spec.Next(wall); wall.IsZero() {
			return wall
		}
		if t := s.reached(wall); t.After(after) {
			return t
		}
	}
}

// reached gives the first moment at which the zone's clocks show wall, or have passed it.
func (s *schedule) reached(wall time.Time) time.Time {
	for t := wall.Add(-24 * time.Hour).In(s.zone); ; {
		_, offset := t.Zone()
		_, end := t.ZoneBounds()
		shown := wall.Add(-time.Duration(offset) * time.Second).In(s.zone)
		switch {
		case shown.Before(t):
			return t
		case shown.Before(end) || !end.After(t):
			return shown
		}
		t = end
	}
}

// latest gives the last firings in (from, to], at most limit of them, oldest first.
// Its cost does not grow with how long ago from was.
func (s *schedule) latest(from, to time.Time, limit int) (firings []time.Time) {
	for window := time.Minute; ; window *= 2 {
		start := to.Add(-window)
		whole := !start.After(from)
		if whole {
			start = from
		}
		firings = firings[:0]
		for t := s.next(start); !t.IsZero() && !t.After(to); t = s.next(t) {
			firings = append(firings, t)
		}
		if whole || len(firings) >= limit {
			return firings[max(len(firings)-limit, 0):]
		}
	}
}
