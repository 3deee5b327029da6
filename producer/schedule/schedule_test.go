package schedule_test

import (
	"testing"
	"time"
)

func TestFireTimes(t *testing.T) {
	for name, test := range map[string]struct {
		spec        spec
		after, want string // The next two fire times.
	}{
		"intervals count from the epoch": {
			spec{Expression: "@every 7d", Zone: "Asia/Tokyo"},
			"2027-01-01T00:00:00Z", "2027-01-07T00:00:00Z,2027-01-14T00:00:00Z",
		},
		"intervals skip the zone's holidays": {
			spec{Expression: "@every 12h", Zone: "Asia/Tokyo", ExceptDates: []string{"2027-01-02"}},
			"2027-01-01T00:00:00Z", "2027-01-01T12:00:00Z,2027-01-03T00:00:00Z",
		},
		"a skipped @at fires after the change": {
			spec{Expression: "@at 2027-03-28 02:30", Zone: "Europe/Berlin"},
			"2027-01-01T00:00:00Z", "2027-03-28T01:00:00Z",
		},
		"a repeated @at fires the first time": {
			spec{Expression: "@at 2027-10-31T02:30", Zone: "Europe/Berlin"},
			"2027-01-01T00:00:00Z", "2027-10-31T00:30:00Z",
		},
		"a skipped day is made up at its end": {
			spec{Expression: "0 9,17 * * *", Zone: "Pacific/Apia"},
			"2011-12-29T18:00:00-10:00", "2011-12-30T10:00:00Z,2011-12-30T19:00:00Z",
		},
		"a holiday's skipped time is not made up the next day": {
			spec{Expression: "30 23 * * *", Zone: "America/Nuuk", ExceptDates: []string{"2027-03-27"}},
			"2027-03-27T12:00:00Z", "2027-03-29T00:30:00Z,2027-03-30T00:30:00Z",
		},
		"the end of a leap year past the zone's last change on file": {
			spec{Expression: "0 */12 * * *", Zone: "America/New_York"},
			"2040-12-31T06:00:00Z", "2040-12-31T17:00:00Z,2041-01-01T05:00:00Z",
		},
		"29 February on a Monday, across 2100": {
			spec{Expression: "0 0 0 29 2 MON"},
			"2044-03-01T00:00:00Z", "2072-02-29T00:00:00Z,2112-02-29T00:00:00Z",
		},
		"W skips a month without the date, and stays in its month": {
			spec{Expression: "0 0 0 31W * ?"},
			"2027-01-01T00:00:00Z", "2027-01-29T00:00:00Z,2027-03-31T00:00:00Z",
		},
		"L-n skips a month that is too short": {
			spec{Expression: "0 0 0 L-30 * ?"},
			"2027-01-01T00:00:00Z", "2027-03-01T00:00:00Z,2027-05-01T00:00:00Z",
		},
		"also_dates outlive the year field": {
			spec{Expression: "0 0 9 1 1 ? 2028", AlsoDates: []string{"2300-06-01"}},
			"2027-01-01T00:00:00Z", "2028-01-01T09:00:00Z,2300-06-01T09:00:00Z",
		},
		"a time that is always skipped": {
			spec{Expression: "0 * 2 ? 3 SUN#2", Zone: "America/New_York"},
			"2027-01-01T00:00:00Z", "never",
		},
		"time starts in 1970": {
			spec{Expression: "@daily", Zone: "America/New_York"},
			"0001-01-01T00:00:00Z", "1970-01-01T05:00:00Z,1970-01-02T05:00:00Z",
		},
		"time ends with 9999": {
			spec{Expression: "@daily", Zone: "Asia/Tokyo"},
			"9999-12-31T00:00:00Z", "9999-12-31T15:00:00Z",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := mustParse(t, test.spec)
			times := nextTimes(s, instant(t, test.after), 2)
			if got := formatTimes(times); got != test.want {
				t.Fatalf("got %s, want %s", got, test.want)
			}
			if len(times) == 2 {
				if prev, _ := s.Prev(times[1]); !prev.Equal(times[0]) {
					t.Errorf("Prev(%s) = %s, want %s", times[1], prev, times[0])
				}
			}
		})
	}
}

func TestFires(t *testing.T) {
	for _, test := range []struct {
		spec spec
		want bool
	}{
		{spec{Expression: "0 0 30 2 *"}, false},
		{spec{Expression: "0 0 9 1 * MON#2"}, false},
		{spec{Expression: "0 0 0 29 2 ? 2027"}, false},
		{spec{Expression: "0 * 2 28 3 ? 2027", Zone: "Europe/Berlin"}, false},
		{spec{Expression: "@at 2030-01-01 09:00", ExceptDates: []string{"2030-01-01"}}, false},
		{spec{Expression: "0 0 30 2 *", AlsoDates: []string{"2030-01-01"}}, true},
		{spec{Expression: "0 0 0 * * ? 2005"}, true},
		{spec{Expression: "@at 1970-01-01 00:00"}, true},
	} {
		s := mustParse(t, test.spec)
		_, hasLast := s.Prev(instant(t, "9999-01-01T00:00:00Z"))
		if s.Fires() != test.want || hasLast != test.want {
			t.Errorf("%+v: Fires is %t and Prev %t, want %t", test.spec, s.Fires(), hasLast, test.want)
		}
	}
}

func TestCountOverCenturies(t *testing.T) {
	from, until := instant(t, "2027-01-01T00:00:00Z"), instant(t, "2827-01-01T00:00:00Z")
	seconds := until.Unix() - from.Unix()
	for expression, want := range map[string]int64{
		"* * * * * *": seconds,
		"@every 1s":   seconds,
		"30 2 * * *":  seconds / (24 * 60 * 60),
		"0 0 29 2 *":  2 * 97,
	} {
		s := mustParse(t, spec{Expression: expression, Zone: "Europe/Berlin"})
		if got := s.Count(from, until); got != want {
			t.Errorf("%s: Count = %d, want %d", expression, got, want)
		}
		if got := s.Count(until, from); got != 0 {
			t.Errorf("%s: Count backwards = %d, want 0", expression, got)
		}
	}
}

func TestNextDoesNotAllocate(t *testing.T) {
	after := time.Unix(1800000000, 0)
	for _, expression := range []string{"*/5 * * * *", "0 0 9 LW * ?", "@every 90s"} {
		s := mustParse(t, spec{Expression: expression, Zone: "Europe/Berlin", ExceptDates: []string{"2027-01-15"}})
		if n := testing.AllocsPerRun(10, func() { s.Next(after) }); n != 0 {
			t.Errorf("%s: Next allocates %v times", expression, n)
		}
	}
}
