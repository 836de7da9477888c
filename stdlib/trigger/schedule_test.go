package trigger

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func scheduleOf(t *testing.T, text, zone string) *schedule {
	t.Helper()
	location, err := time.LoadLocation(zone)
	if err != nil {
		t.Fatal(err)
	}
	s, err := parseSchedule(text, location)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestFirings(t *testing.T) {
	for _, c := range []struct{ name, schedule, zone, from, want string }{
		{"a skipped time fires at the change", "30 2 * * *", "Europe/Berlin", "2027-03-27T12:00:00Z", "03-28 03:00+02:00, 03-29 02:30+02:00"},
		{"a repeated time fires once", "30 2 * * *", "Europe/Berlin", "2027-10-30T12:00:00Z", "10-31 02:30+02:00, 11-01 02:30+01:00"},
		{"also from within the repeat", "30 2 * * *", "Europe/Berlin", "2027-10-31T01:10:00Z", "11-01 02:30+01:00"},
		{"west of Greenwich too", "30 1 * * *", "America/New_York", "2027-11-06T12:00:00Z", "11-07 01:30-04:00, 11-08 01:30-05:00"},
		{"a skipped midnight", "@daily", "America/Havana", "2027-03-13T12:00:00Z", "03-14 01:00-04:00, 03-15 00:00-04:00"},
		{"half an hour's change", "15 2 * * *", "Australia/Lord_Howe", "2027-10-02T00:00:00Z", "10-03 02:30+11:00, 10-04 02:15+11:00"},
		{"every hour follows elapsed time", "30 * * * *", "Europe/Berlin", "2027-10-31T00:00:00Z", "10-31 02:30+02:00, 10-31 02:30+01:00, 10-31 03:30+01:00"},
		{"a day and a weekday are alternatives", "0 0 13 * FRI", "UTC", "2027-01-07T00:00:00Z", "01-08 00:00Z, 01-13 00:00Z, 01-15 00:00Z"},
		{"the last day", "0 0 L * *", "UTC", "2028-02-01T00:00:00Z", "02-29 00:00Z, 03-31 00:00Z"},
	} {
		s := scheduleOf(t, c.schedule, c.zone)
		at, _ := time.Parse(time.RFC3339, c.from)
		var got []string
		for range strings.SplitSeq(c.want, ",") {
			at = s.next(at)
			got = append(got, at.Format("01-02 15:04Z07:00"))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %s", c.name, got, c.want)
		}
	}
}

// Workers ask from different moments, and must find the same firings: one for each day.
func TestEveryDayHasOneFiring(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, zone := range []string{"Europe/Berlin", "America/New_York", "America/Havana", "America/Santiago", "Australia/Lord_Howe", "Africa/Casablanca", "Pacific/Chatham"} {
		for _, text := range []string{"0 0 * * *", "30 1 * * *", "0 2 * * *", "45 2 * * *", "0 3 * * *", "59 23 * * *"} {
			for _, year := range []int{2027, 2040} {
				s := scheduleOf(t, text, zone)
				day := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)
				last := time.Date(year, 1, 1, 0, 0, 0, 0, s.zone).Add(-time.Second)
				for range 500 {
					next := s.next(last)
					if between := last.Add(time.Duration(random.Int64N(int64(next.Sub(last))))); !s.next(between).Equal(next) {
						t.Fatalf("%s in %s: %v from %v, but %v from %v", text, zone, next, last, s.next(between), between)
					}
					if next.Format(time.DateOnly) != day.Format(time.DateOnly) {
						t.Fatalf("%s in %s: %v follows %v", text, zone, next, last)
					}
					last, day = next, day.AddDate(0, 0, 1)
				}
			}
		}
	}
}

func TestLatestAfterALongOutage(t *testing.T) {
	now := time.Date(2027, 6, 1, 12, 0, 0, 0, time.UTC)
	got := scheduleOf(t, "* * * * * *", "UTC").latest(now.AddDate(-20, 0, 0), now, 1000)
	if len(got) != 1000 || !got[999].Equal(now) || !got[0].Equal(now.Add(-999*time.Second)) {
		t.Errorf("got %d firings, from %v", len(got), got[0])
	}
}
