package trigger

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/serve"
)

const siblingsKind = "unnamed crons"

// siblings are the crons of one workflow that have no name, and are called report, report.2
// and so on. The store remembers which had which number, since two versions of the app that
// numbered them differently would start one's run twice, and another's not at all.
type siblings struct {
	crons  []*timetable
	traits []string // of each: a digest of its input, then one of its schedule

	mu sync.Mutex // spares the store a write from each
}

// digestSize is the length of each half of a trait.
const digestSize = 16

func declareUnnamed(c *dsl.Call, t *timetable) (err error) {
	var input string
	if t.input != nil {
		if input, err = dsl.Encode(t.input); err != nil {
			return c.Errorf("input", "%w", err)
		}
	}
	if t.siblings, _ = c.Program().Declared(siblingsKind, t.start).(*siblings); t.siblings == nil {
		t.siblings = new(siblings)
		if err := c.Declare(siblingsKind, t.start, t.siblings); err != nil {
			return err
		}
	}
	s := t.siblings
	trait := fmt.Sprintf("%.*x%.*x", digestSize/2, sha256.Sum256([]byte(input)), digestSize/2, sha256.Sum256([]byte(t.spelling)))
	s.crons, s.traits = append(s.crons, t), append(s.traits, trait)
	return serve.Declare(c, fmt.Sprintf("cron %s #%d", t.start, len(s.crons)), t)
}

// nameOf gives the name that t has in an engine's store. All workers of one program give the same.
func (s *siblings) nameOf(ctx context.Context, e *interp.Engine, prog *dsl.Program, t *timetable) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := "/" + t.start // which is no cron's name
	stored, err := readRow(ctx, e, key)
	if err != nil {
		return "", err
	}
	name := func(place int) string {
		if place == 0 {
			return t.start
		}
		return t.start + "." + strconv.Itoa(place+1)
	}
	places, holders := s.place(strings.Split(stored, ","), func(place int) bool { return serve.Declared(prog, "cron "+name(place)) != nil })
	if now := strings.Join(holders, ","); now != stored {
		if err := e.Put(ctx, "", marks, interp.Row{Key: key, Value: starlark.String(now)}); err != nil {
			return "", err
		}
	}
	return name(places[slices.Index(s.crons, t)]), nil
}

// place numbers the crons, given the traits of each number's last holder, and gives those as they
// are now. A cron keeps the number of one with its input and schedule, or else with its input.
// Any other is new or edited, and takes the first that is left.
func (s *siblings) place(holders []string, named func(place int) bool) (places []int, _ []string) {
	places = slices.Repeat([]int{-1}, len(s.crons))
	taken := map[int]bool{}
	for _, shared := range []int{2 * digestSize, digestSize} {
		alike := map[string][]int{}
		for place, trait := range holders {
			if len(trait) >= shared && !taken[place] && !named(place) {
				alike[trait[:shared]] = append(alike[trait[:shared]], place)
			}
		}
		for i, trait := range s.traits {
			if free := alike[trait[:shared]]; places[i] < 0 && len(free) > 0 {
				places[i], taken[free[0]], alike[trait[:shared]] = free[0], true, free[1:]
			}
		}
	}
	next := 0
	for i, trait := range s.traits {
		for ; places[i] < 0; next++ {
			if !taken[next] && !named(next) {
				places[i] = next
			}
		}
		holders = append(holders, make([]string, max(places[i]+1-len(holders), 0))...)
		holders[places[i]] = trait
	}
	return places, holders
}
