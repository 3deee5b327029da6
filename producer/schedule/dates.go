package schedule

import (
	"fmt"
	"slices"
	"time"
)

const secondsPerDay = 24 * 60 * 60

// A day is a calendar date, counted from 1970-01-01.
type day int32

// Searches that find no day return one of these, far beyond the bounds of time.
const (
	noLaterDay   day = 1 << 24
	noEarlierDay day = -noLaterDay
)

// splitWall returns the day of a wall time and its seconds since midnight.
func splitWall(wall int64) (day, int) {
	d, clock := wall/secondsPerDay, wall%secondsPerDay
	if clock < 0 {
		d, clock = d-1, clock+secondsPerDay
	}
	return day(d), int(clock)
}

// at returns the wall time that is the given seconds after the day's midnight.
func (d day) at(clock int) int64 { return int64(d)*secondsPerDay + int64(clock) }

// anywhere returns a span that holds the day in every zone.
func (d day) anywhere() span { return span{d.at(0) - maxShift, (d + 1).at(0) + maxShift} }

// split returns the day's month and its date within that month.
func (d day) split() (month, int) {
	year, number, date := time.Unix(d.at(0), 0).UTC().Date()
	return monthOf(year, int(number)), date
}

func (d day) String() string { return time.Unix(d.at(0), 0).UTC().Format(time.DateOnly) }

// A month is counted from January of the year 0.
type month int

// Wall times reach a little past the bounds of time, by their zone's offset.
const (
	firstMonth month = 1969*12 + 11
	lastMonth  month = 10000 * 12
)

func monthOf(year, number int) month { return month(year*12 + number - 1) }

func (m month) year() int   { return int(m) / 12 }
func (m month) number() int { return int(m)%12 + 1 }

// layout returns the month's first day and its shape.
func (m month) layout() (day, monthShape) {
	first := time.Date(m.year(), time.Month(m.number()), 1, 0, 0, 0, 0, time.UTC)
	return day(first.Unix() / secondsPerDay), monthShape{monthLength(m.year(), m.number()), int(first.Weekday())}
}

// One year of each kind, for questions about months in general.
const leapYear, commonYear = 2000, 2001

func monthLength(year, number int) int {
	if number == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return [...]int{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[number-1]
}

// dates is a list of distinct days in rising order.
type dates []day

func parseDates(texts []string) (dates, error) {
	list := make(dates, 0, len(texts))
	for _, text := range texts {
		t, err := time.Parse(time.DateOnly, text)
		if err != nil || t.Unix() < startOfTime {
			return nil, fmt.Errorf("%.40q is not a date: want YYYY-MM-DD, from 1970 on", text)
		}
		list = append(list, day(t.Unix()/secondsPerDay))
	}
	slices.Sort(list)
	return slices.Compact(list), nil
}

func (ds dates) has(d day) bool {
	_, found := slices.BinarySearch(ds, d)
	return found
}

// split returns the days before d, and the others.
func (ds dates) split(d day) (before, from dates) {
	i, _ := slices.BinarySearch(ds, d)
	return ds[:i], ds[i:]
}

// within returns those of the days that lie in a month, as dates of that month.
func (ds dates) within(first day, length int) set {
	var found set
	_, from := ds.split(first)
	for _, d := range from {
		if int(d-first) >= length {
			break
		}
		found.add(int(d-first) + 1)
	}
	return found
}
