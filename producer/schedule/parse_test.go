package schedule_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tickq/tickq/producer/schedule"
)

type spec = schedule.Spec

func TestSpellingsMeanTheSame(t *testing.T) {
	for _, test := range []struct {
		dialect          schedule.Dialect
		expression, same string
	}{
		{"", "@DAILY", "0 0 * * *"},
		{"", "\t0  9\t* * *\n", "0 9 * * *"},
		{"", "0 9 * January monday", "0 9 * 1 1"},
		{"", "5/20 9 ? * 1", "5,25,45 9 * * 1"},
		{"", "0 9 * * fri-sun", "0 9 * * 0,5,6"},
		{"", "0 9 l * *", "0 0 9 L * ?"},
		{"", "0 0 9 ? * FRI-MON", "0 9 * * 5,6,0,1"},
		{"", "0 0 22-4/2 * * *", "0 22,0,2,4 * * *"},
		{"", "0 0 9 ? * L", "0 9 * * 6"},
		{"", "0 /20 9 * * ?", "0,20,40 9 * * *"},
		{"", "0 0 9 ? * 2 *", "0 9 * * MON"},
		{"", "@EVERY  1d12h", "@every 36h"},
		{"", "@at 2030-01-31 09:00", "@at 2030-01-31t17:00:00.000+08:00"},
		{"", "CRON_TZ=UTC\t@weekly", "0 0 * * SUN"},
		{schedule.Spring, "0 0 9 * * */2", "0 9 * * 1,3,5,7"},
		{schedule.Spring, "0 0 9 * * 3/2", "0 9 * * 3,5,7"},
		{schedule.Spring, "0 0 9 * * 7-2", "0 9 * * 0-2"},
		{schedule.Quartz, "0 0 9 28-3/2 * ?", "0 9 28,30,1,3 * *"},
		{schedule.Quartz, "0 0 9 * * *", "0 9 * * *"},
		{schedule.Quartz, "@weekly", "0 0 * * SUN"},
	} {
		after := instant(t, "2027-01-01T00:00:00Z")
		got := formatTimes(nextTimes(mustParse(t, spec{Expression: test.expression, Dialect: test.dialect}), after, 12))
		want := formatTimes(nextTimes(mustParse(t, spec{Expression: test.same}), after, 12))
		if got != want {
			t.Errorf("%q differs from %q:\n got %s\nwant %s", test.expression, test.same, got, want)
		}
	}
}

func TestBadExpressionsAreExplained(t *testing.T) {
	for expression, want := range map[string]string{
		"":                         "expression is empty",
		"CRON_TZ=UTC":              "expression is empty",
		"TZ=0":                     `unknown zone "0"`,
		"TZ= @daily":               "TZ= names no zone",
		"TZ=UTC TZ=UTC * * * * *":  `second "TZ=UTC"`,
		"* * * *":                  "has 4 fields: want 5 (minute, hour",
		"0 1,30 * * *":             `hour "1,30": 30 is out of range: want 0-23`,
		"0 0 * FOO *":              `month "FOO": "FOO" is not allowed: want 1-12 or JAN-DEC`,
		"*/0 * * * *":              `minute "*/0": step "0" is not allowed: want 1-60`,
		"*/90 * * * *":             "write @every 90m",
		"5, * * * *":               "a value is missing",
		"*-5 * * * *":              "want 0-59",
		"+5 * * * *":               "want 0-59",
		"0 22-2 * * *":             "range 22-2 runs backwards",
		"0 0 9 * * 1":              "set dialect to spring or quartz, or write a day name",
		"0 0 9 ? * 6L":             "ambiguous",
		"0 0 9 ? * */2":            "ambiguous",
		"0 0 9 ? * 7-1":            "ambiguous",
		"0 0 22-2 ? * FOO":         `day of week "FOO"`,
		"0 0 9 1 * MON *":          "wants ? in one of them",
		"0 0 9 ? * MON#6":          "want 1-5",
		"0 0 9 L3 * ?":             "want L, LW, or L-n",
		"0 0 9 * * ? 2030-2020":    "put the earlier year first",
		"0 0 9 * * ? 2200":         "want 1970-2199",
		"@reboot":                  "no fire time in a cluster",
		"@dayly":                   "want @hourly, @daily",
		"@daily 09:00":             "takes nothing after it",
		"@every":                   "needs a duration",
		"@every 30":                "write 30s for seconds or 30m for minutes",
		"@every 0s":                "1s or more",
		"@every -5m":               "1s or more",
		"@every 1500ms":            "whole number of seconds",
		"@at":                      "needs a time",
		"@at 2030-02-30 09:00":     "is not a time",
		"@at 2030-01-31 9:00:00.5": "want a whole second",
		"@at 1969-12-31 09:00":     "years 1970 to 9999",
		strings.Repeat("1,", 501):  "the limit is 1000",
	} {
		checkRefusal(t, spec{Expression: expression}, "schedule", want)
	}
}

func TestBadZonesAreExplained(t *testing.T) {
	for zone, want := range map[string]string{
		"Local":            "may differ from node to node",
		"localtime":        "may differ from node to node",
		"EST":              "America/New_York",
		"cst":              "America/Chicago or Asia/Shanghai",
		"UTC+8":            "is an offset",
		"utc":              "write UTC",
		"america/new york": "write America/New_York",
		"Europe/Berlim":    "check the spelling",
		"Europe":           "unknown zone",
		"right/UTC":        "unknown zone",
		"Asia//Tokyo":      "unknown zone",
	} {
		checkRefusal(t, spec{Expression: "@daily", Zone: zone}, "zone", want)
	}
}

func TestErrorsNameTheKeyAtFault(t *testing.T) {
	day := []string{"2030-01-01"}
	checkRefusal(t, spec{Expression: "@daily", Dialect: "vixie"}, "dialect", "want unix, spring or quartz")
	checkRefusal(t, spec{Expression: "TZ=Asia/Tokyo @daily", Zone: "UTC"}, "zone", "disagrees")
	checkRefusal(t, spec{Expression: "@daily", ExceptDates: []string{"2030-1-1"}}, "except_dates", "YYYY-MM-DD")
	checkRefusal(t, spec{Expression: "@daily", AlsoDates: []string{"2030-02-30"}}, "also_dates", "YYYY-MM-DD")
	checkRefusal(t, spec{Expression: "@daily", AlsoDates: day, ExceptDates: day}, "also_dates", "in both")
	checkRefusal(t, spec{Expression: "@every 1h", AlsoDates: day}, "also_dates", "needs a cron expression")
}

func checkRefusal(t *testing.T, s spec, field, want string) {
	t.Helper()
	_, err := schedule.Parse(s)
	refusal, ok := errors.AsType[*schedule.Error](err)
	if !ok || refusal.Field != field || !strings.Contains(err.Error(), want) {
		t.Errorf("Parse(%+v) = %#v (%v), want an error in %s that says %q", s, err, err, field, want)
	}
}

func TestZonesAreShared(t *testing.T) {
	loaded, err := schedule.LoadZone("Asia/Tokyo")
	if err != nil {
		t.Fatal(err)
	}
	if got := mustParse(t, spec{Expression: "TZ=Asia/Tokyo @daily"}).Zone(); got != loaded {
		t.Errorf("zone is %p (%[1]v), want %p", got, loaded)
	}
	if got := mustParse(t, spec{Expression: "@daily"}).Zone(); got != time.UTC {
		t.Errorf("default zone is %v, want UTC", got)
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0":      0,
		"1h30m":  90 * time.Minute,
		"7d":     168 * time.Hour,
		"1.5d":   36 * time.Hour,
		"-1d12h": -36 * time.Hour,
		"1w5ms":  168*time.Hour + 5*time.Millisecond,
	} {
		if got, err := schedule.ParseDuration(text); got != want || err != nil {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"":             "not a duration",
		"d":            "not a duration",
		"1d 2h":        "not a duration",
		"1d2":          "not a duration",
		"30":           "write 30s for seconds or 30m for minutes",
		"99999w":       "too long",
		"9999w9999w1d": "too long",
	} {
		if _, err := schedule.ParseDuration(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseDuration(%q): error is %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, expression := range []string{
		"", ",", "TZ=0", "CRON_TZ=UTC", "*/0 * * * *", "0 0 31 2 *", "*/7 1-3 */2 jan mon-fri", "@daily", "@every 1d12h",
		"0 0 9 L-3W,15W * ?", "0 0 22-2/2 ? * FRI#2,SUNL 2020/3", "TZ=Pacific/Apia @at 2011-12-30 09:00",
	} {
		f.Add(expression, uint8(0), int64(1800000000))
	}
	dialects := []schedule.Dialect{"", schedule.Unix, schedule.Spring, schedule.Quartz}
	f.Fuzz(func(t *testing.T, expression string, dialect uint8, unix int64) {
		s, err := schedule.Parse(spec{Expression: expression, Dialect: dialects[dialect%4]})
		if err != nil {
			if _, ok := errors.AsType[*schedule.Error](err); !ok || strings.Contains(err.Error(), "parse cron fields") {
				t.Fatalf("unexplained error: %v", err)
			}
			return
		}
		if s.Describe() == "" {
			t.Error("no description")
		}
		after := time.Unix(unix%(1<<40), 0)
		next, ok := s.Next(after)
		if !ok {
			return
		}
		prev, _ := s.Prev(next.Add(time.Second))
		if n := s.Count(after.Add(time.Second), next.Add(time.Second)); !next.After(after) || !prev.Equal(next) || n != 1 {
			t.Errorf("after %s: Next is %s, Prev %s, Count %d", after, next, prev, n)
		}
	})
}
