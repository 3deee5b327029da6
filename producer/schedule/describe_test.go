package schedule_test

import (
	"testing"

	"github.com/tickq/tickq/producer/schedule"
)

func TestDescribe(t *testing.T) {
	for expression, want := range map[string]string{
		"* * * * * *":         "every second",
		"3/15 * * * * *":      "every 15 seconds, starting at second 3",
		"30 * * * * *":        "every minute at second 30",
		"*/5 * * * *":         "every 5 minutes",
		"5-55/10 * * * *":     "every 10 minutes, starting at minute 5",
		"*/7 * * * *":         "at minutes 0, 7, 14, 21, 28, 35, 42, 49 and 56 of every hour",
		"*/7 9 * * *":         "every 7 minutes from 09:00 to 09:56",
		"*/25 9-17 * * *":     "at minutes 0, 25 and 50 of hours 9 to 17",
		"*/25 * * * * *":      "at seconds 0, 25 and 50 of every minute",
		"* 0,1 * * * *":       "every second during minutes 0 and 1 of every hour",
		"0 0/1 0 * * ?":       "every minute from 00:00 to 00:59",
		"*/5 7-9,17-18 * * *": "every 5 minutes from 07:00 to 09:55 and from 17:00 to 18:55",
		"*/5 */6 * * *":       "every 5 minutes during hours 0, 6, 12 and 18",
		"@hourly":             "every hour",
		"15 * * * *":          "every hour at minute 15",
		"0 */5 * * *":         "every 5 hours from 00:00 to 20:00",
		"0 0 * * *":           "every day at 00:00",
		"45 20 9,17 * * ?":    "every day at 09:20:45 and 17:20:45",

		"0 9 * * 1-5":           "at 09:00 on Monday to Friday",
		"0 9 * * 0,6":           "at 09:00 on Saturdays and Sundays",
		"0 9 * * 0,1,3":         "at 09:00 on Mondays, Wednesdays and Sundays",
		"0 0 9 ? * FRI-MON":     "at 09:00 on Friday to Monday",
		"0 9 * 6-8 *":           "at 09:00 every day from June to August",
		"0 9 31 * *":            "at 09:00 on the 31st of every month that has one",
		"0 9 31 2,3 *":          "at 09:00 on the 31st of February and March (where there is one)",
		"0 9 */2 * *":           "at 09:00 on the 1st, 3rd, 5th, ..., 31st of every month",
		"0 9 13 * FRI":          "at 09:00 on the 13th of every month, and also on Fridays",
		"0 0 9 13 * FRI":        "at 09:00 on the 13th of every month, but only if that is a Friday",
		"0 9 1-31 * FRI":        "every day at 09:00",
		"0 0 9 15,L * ?":        "at 09:00 on the 15th and the last day of every month",
		"0 0 9 LW 12 ?":         "at 09:00 on the last weekday of December",
		"0 0 9 L-3W * ?":        "at 09:00 on the weekday nearest the 4th-to-last day of every month",
		"0 0 9 ? * MON#1,FRIL":  "at 09:00 on the first Monday and the last Friday of every month",
		"0 0 9 1 1 ? 2030-2035": "at 09:00 on the 1st of January in the years 2030 to 2035",
		"0 0 30 2 *":            "never (at 00:00 on the 30th of February)",

		"@every 90s":           "every 90 seconds",
		"@every 1h30m":         "every 90 minutes",
		"@every 1d":            "every 24 hours",
		"@every 1w":            "every 7 days",
		"@at 2030-01-31 09:00": "once, on 2030-01-31 at 09:00",

		"TZ=Asia/Shanghai @at 2030-01-31T20:00:05Z": "once, on 2030-02-01 at 04:00:05",
	} {
		if got := mustParse(t, schedule.Spec{Expression: expression}).Describe(); got != want {
			t.Errorf("%s:\n got %s\nwant %s", expression, got, want)
		}
	}
}

func TestDescribeMentionsListedDates(t *testing.T) {
	got := mustParse(t, schedule.Spec{
		Expression:  "0 9 * * MON",
		AlsoDates:   []string{"2030-01-05"},
		ExceptDates: []string{"2030-01-28", "2030-01-07", "2030-01-14", "2030-01-21"},
	}).Describe()
	want := "at 09:00 on Mondays, and also on 2030-01-05, except on 4 dates between 2030-01-07 and 2030-01-28"
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
