package helpers

import (
	"fmt"
	"math"
	"strings"
	"time"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/words"
	"github.com/agrun/agrun/interp"
)

func timeBuiltins() []*dsl.Builtin {
	location := option("location", dsl.Str, starlark.String("UTC"), `A time zone, such as "Europe/Paris".`)
	part := func(name string, fallback int) dsl.Param {
		return option(name, dsl.Int, starlark.MakeInt(fallback), "The "+name+".")
	}
	unit := func(name string, d time.Duration, doc string) *dsl.Builtin {
		return &dsl.Builtin{Name: "time." + name, Value: startime.Duration(d), Doc: "The duration of " + doc + ".", Example: "3 * time." + name}
	}
	return []*dsl.Builtin{{
		Name: "time.now", Kind: dsl.Read, Fn: now,
		Doc:     "The time, the same again on replay. A time has .year, .month, .day, .hour, .minute, .second, .unix and .in_location(zone), and format(t, pattern) writes it; times and durations add, subtract and compare.",
		Example: `format(time.now() + 2 * time.day, "%Y-%m-%d")`,
		Params:  []dsl.Param{location},
	}, {
		Name: "time.time", Fn: makeTime,
		Doc:     "The time with the given parts.",
		Example: `time.time(2027, 1, 4, hour = 9, location = "Europe/Paris")`,
		Params: []dsl.Param{
			param("year", dsl.Int, "The year."), part("month", 1), part("day", 1),
			part("hour", 0), part("minute", 0), part("second", 0), part("nanosecond", 0), location,
		},
	}, {
		Name: "time.parse_time", Fn: parseTime,
		Doc:     "The time that a text gives. The location applies if the text has no offset.",
		Example: `time.parse_time("04/01/2027", format = "%d/%m/%Y")`,
		Params: []dsl.Param{
			param("text", dsl.Str, "The time as text."),
			option("format", dsl.Str, nil, "A pattern with % codes, or a Go layout. The default is ISO 8601, with or without a time and an offset."),
			location,
		},
	}, {
		Name:    "time.from_timestamp",
		Doc:     "The time so many seconds after the start of 1970, UTC.",
		Example: `time.from_timestamp(1798761600)`,
		Params:  []dsl.Param{param("seconds", dsl.Float, "Unix time."), location},
		Fn: func(c *dsl.Call) (starlark.Value, error) {
			seconds, fraction := math.Modf(c.Float("seconds"))
			if !(math.Abs(seconds) < 2.5e11) {
				return nil, c.Errorf("seconds", "%s is out of range\nif these are milliseconds, divide by 1000", c.Value("seconds"))
			}
			return inLocation(c, time.Unix(int64(seconds), int64(math.Round(fraction*1e6))*1e3))
		},
	}, {
		Name:    "time.parse_duration",
		Doc:     "A duration to compute with. It has .hours, .minutes, .seconds and .milliseconds.",
		Example: `time.now() + time.parse_duration("7d")`,
		Params:  []dsl.Param{param("text", dsl.Duration, `Such as "90s" or "1h30m".`)},
		Fn:      func(c *dsl.Call) (starlark.Value, error) { return startime.Duration(c.Duration("text")), nil },
	},
		unit("millisecond", time.Millisecond, "a millisecond"), unit("second", time.Second, "a second"),
		unit("minute", time.Minute, "a minute"), unit("hour", time.Hour, "an hour"), unit("day", 24*time.Hour, "24 hours"),
	}
}

func zoneOf(c *dsl.Call) (*time.Location, error) {
	// "Local" would make a result depend on the worker.
	name := c.String("location")
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, c.Errorf("location", "unknown time zone %q\nwrite a name like \"Europe/Paris\" or \"UTC\"", name)
	}
	return zone, nil
}

func inLocation(c *dsl.Call, t time.Time) (starlark.Value, error) {
	zone, err := zoneOf(c)
	if err != nil {
		return nil, err
	}
	return startime.Time(t.In(zone)), nil
}

func clock(c *dsl.Call) time.Time {
	if run := interp.From(c); run != nil {
		return run.Engine().Now().UTC()
	}
	return time.Now().UTC()
}

func now(c *dsl.Call) (starlark.Value, error) {
	v, err := recorded(c, func() starlark.Value { return startime.Time(clock(c)) })
	if err != nil {
		return nil, err
	}
	t, _ := v.(startime.Time)
	return inLocation(c, time.Time(t))
}

func makeTime(c *dsl.Call) (starlark.Value, error) {
	zone, err := zoneOf(c)
	if err != nil {
		return nil, err
	}
	year, month, day := c.Int("year"), time.Month(c.Int("month")), c.Int("day")
	hour, minute, second, nano := c.Int("hour"), c.Int("minute"), c.Int("second"), c.Int("nanosecond")
	// time.Date would carry 30 February over into March.
	t := time.Date(year, month, day, hour, minute, second, nano, time.UTC)
	if year < 1 || year > 9999 || t.Month() != month || t.Day() != day || t.Hour() != hour || t.Minute() != minute || t.Second() != second || t.Nanosecond() != nano {
		return nil, fmt.Errorf("time.time: there is no %04d-%02d-%02d %02d:%02d:%02d", year, month, day, hour, minute, second)
	}
	return startime.Time(time.Date(year, month, day, hour, minute, second, nano, zone)), nil
}

func parseTime(c *dsl.Call) (starlark.Value, error) {
	zone, err := zoneOf(c)
	if err != nil {
		return nil, err
	}
	text, pattern := strings.TrimSpace(c.String("text")), c.String("format")
	layouts, want := []string{pattern}, fmt.Sprintf("a time in the format %q", pattern)
	switch {
	case pattern == "":
		layouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly}
		text, want = strings.Replace(strings.ToUpper(text), " ", "T", 1), `a time like "2027-01-04" or "2027-01-04T09:30:00Z"`
	case strings.Contains(pattern, "%"):
		// Unpadded layouts read padded numbers too.
		lenient := strings.NewReplacer("01", "1", "02", "2", "03", "3")
		layouts[0], err = expandTimeCodes(pattern, func(layout string) string {
			if len(layout) == 2 {
				return lenient.Replace(layout)
			}
			return layout
		})
		if err != nil {
			return nil, c.Errorf("format", "%w", err)
		}
		padded, _ := expandTimeCodes(pattern, func(layout string) string { return layout })
		layouts = []string{padded, layouts[0]}
	}
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, text, zone); err == nil {
			return startime.Time(t), nil
		}
	}
	return nil, fmt.Errorf("time.parse_time: want %s, got %q", want, words.Head(c.String("text"), 60))
}

// expandTimeCodes replaces each % code of a pattern with what f makes of its Go layout.
func expandTimeCodes(pattern string, f func(layout string) string) (string, error) {
	const codes = "YymdHIMSfpbBaAjzZFT"
	layouts := [...]string{"2006", "06", "01", "02", "15", "03", "04", "05", "000000", "PM", "Jan", "January", "Mon", "Monday", "002", "-0700", "MST", time.DateOnly, time.TimeOnly}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(pattern, "%")
		out.WriteString(before)
		switch {
		case !found:
			return out.String(), nil
		case strings.HasPrefix(after, "%"):
			out.WriteByte('%')
		case after == "" || strings.IndexByte(codes, after[0]) < 0:
			return "", fmt.Errorf("%%%s is not a time code\nthe codes are %%%s", words.Head(after, 1), strings.Join(strings.Split(codes, ""), " %"))
		default:
			out.WriteString(f(layouts[strings.IndexByte(codes, after[0])]))
		}
		pattern = after[1:]
	}
}

func formatTime(t time.Time, pattern string) (string, error) {
	if pattern == "" {
		return t.Format(time.RFC3339), nil
	}
	return expandTimeCodes(pattern, func(layout string) string {
		if layout == "000000" { // Go knows a fraction only after a point
			return t.Format("." + layout)[1:]
		}
		return t.Format(layout)
	})
}
