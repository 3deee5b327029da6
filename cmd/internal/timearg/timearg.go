// Package timearg reads the times that people give to commands and pages.
package timearg

import (
	"regexp"
	"strings"
	"time"

	"github.com/tickq/tickq/producer/schedule"
	"github.com/tickq/tickq/store"
)

// Time is a time as it was written. Which instant it means may depend on a zone
// and on the present. The zero Time means the zero time.Time.
type Time struct {
	form form
	// written holds a wall time or a date as if it were UTC.
	written time.Time
	age     time.Duration
}

type form int

const (
	absent form = iota
	instant
	wallTime
	date
	age
)

// firstYear keeps every Time well clear of the zero time.Time.
const firstYear = 1900

var layouts = []struct {
	layout string
	form   form
}{
	{"2006-01-02T15:04:05Z07:00", instant}, {"2006-01-02T15:04Z07:00", instant},
	{"2006-01-02T15:04:05Z0700", instant}, {"2006-01-02T15:04:05Z07", instant},
	{"2006-01-02T15:04:05", wallTime}, {"2006-01-02T15:04", wallTime},
	{time.DateOnly, date},
}

var (
	afterDate    = regexp.MustCompile(`^(\d{4}-\d\d-\d\d) +`)
	beforeOffset = regexp.MustCompile(` +([+-]|Z$)`)
	dateShape    = regexp.MustCompile(`^\d{4}-\d\d-\d\d$`)
	bareNumber   = regexp.MustCompile(`^\d{1,4}$`)
)

// Parse reads RFC 3339, also with a space for the T, without seconds or without an
// offset; a date; an age such as 24h or 7d; or "now". Its error is store.ErrInvalid.
func Parse(text string) (Time, error) {
	text = strings.TrimSpace(text)
	if strings.EqualFold(text, "now") {
		return Time{form: age}, nil
	}
	stamp := beforeOffset.ReplaceAllString(afterDate.ReplaceAllString(strings.ToUpper(text), "${1}T"), "$1")
	for _, l := range layouts {
		if t, err := time.Parse(l.layout, stamp); err == nil && t.Year() >= firstYear {
			return Time{form: l.form, written: t}, nil
		} else if err == nil {
			return refuse(text, "is before the year 1900")
		}
	}
	switch d, err := schedule.ParseDuration(text); {
	case err == nil && strings.ContainsAny(text[:1], "+-"):
		return refuse(text, "has a sign, and an age counts back from now: write "+text[1:])
	case err == nil:
		return Time{form: age, age: d}, nil
	case bareNumber.MatchString(text):
		return refuse(text, "has no unit: write "+text+"h for hours or "+text+"d for days")
	case dateShape.MatchString(text):
		return refuse(text, "is not a day of the calendar: the order is year, month, day")
	}
	return refuse(text, "is not a time: write one like 2030-01-31T09:00:00Z, 2030-01-31 09:00 or 2030-01-31, or an age like 24h or 7d")
}

func refuse(text, why string) (Time, error) {
	return Time{}, store.Errorf(store.ErrInvalid, "%.60q %s", text, why)
}

// IsZero reports that no time was given.
func (t Time) IsZero() bool { return t.form == absent }

// IsDate reports a day with no time of day.
func (t Time) IsDate() bool { return t.form == date }

// NeedsZone reports a date, or a time with no offset.
func (t Time) NeedsZone() bool { return t.form == date || t.form == wallTime }

// In returns the instant. A date means the start of that day.
func (t Time) In(zone *time.Location, now time.Time) time.Time {
	switch t.form {
	case absent:
		return time.Time{}
	case instant:
		return t.written.UTC()
	case age:
		return now.Add(-t.age).UTC()
	}
	// A wall time that daylight saving skips or repeats must mean what it means in a schedule.
	w := t.written
	if once, err := schedule.Parse(schedule.Spec{Expression: "@at " + w.Format(time.DateTime), Zone: zone.String()}); err == nil {
		if at, ok := once.Next(time.Unix(-1, 0)); ok {
			return at.Add(time.Duration(w.Nanosecond()))
		}
	}
	// Schedules know only the years 1970 to 9999.
	return time.Date(w.Year(), w.Month(), w.Day(), w.Hour(), w.Minute(), w.Second(), w.Nanosecond(), zone).UTC()
}
