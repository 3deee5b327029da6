package schedule

import (
	"iter"
	"math"
	"sort"
	"time"
)

// maxShift exceeds the difference between any two offsets from UTC.
const maxShift = 2 * secondsPerDay

// The calendar, weekdays included, repeats every 400 years, and from 2100 on
// every zone follows a yearly rule. So one cycle's changes stand for all later ones.
const (
	cycleStart  = 4102444800 // 2100-01-01T00:00:00Z
	cycleLength = 146097 * secondsPerDay
	cycleEnd    = cycleStart + cycleLength
)

// A zone is a location with its changes of offset laid out in a table.
type zone struct {
	location *time.Location
	// changes is in order of time. Its first and last entries are not real
	// changes, but lie beyond every instant that is looked up.
	changes []change
}

type change struct{ at, offset int64 }

// newZone lists a location's changes. Past the last one on file,
// [time.Time.ZoneBounds] is slow and only roughly right: it can start a period
// too early, ends one at each new year, and takes every year to have 365 days.
// Walking forwards over its ends, and comparing offsets, avoids all of that.
func newZone(location *time.Location) *zone {
	const year = 366 * secondsPerDay
	t := time.Unix(startOfTime-year, 0).In(location)
	_, offset := t.Zone()
	changes := []change{{math.MinInt64 / 2, int64(offset)}}
	for t.Unix() < cycleEnd+year {
		_, end := t.ZoneBounds()
		if end.IsZero() {
			break
		}
		if !end.After(t) { // The last day of a leap year.
			end = t.Add(24 * time.Hour)
		}
		t = end
		if _, after := t.Zone(); after != offset {
			offset = after
			changes = append(changes, change{t.Unix(), int64(offset)})
		}
	}
	return &zone{location, append(changes, change{at: math.MaxInt64 / 2})}
}

// A period is a span in which a zone's offset stays the same.
type period struct {
	span
	offset, offsetBefore int64
}

// spanOf returns the part of the period that falls on a day.
func (p period) spanOf(d day) span {
	return p.intersect(span{d.at(0) - p.offset, (d + 1).at(0) - p.offset})
}

func (z *zone) periodAt(t int64) period {
	var shift int64
	if t >= cycleEnd && z.changes[len(z.changes)-2].at >= cycleEnd {
		shift = (t - cycleStart) / cycleLength * cycleLength
	}
	i := sort.Search(len(z.changes), func(i int) bool { return z.changes[i].at > t-shift }) - 1
	return period{
		span:         span{z.changes[i].at + shift, z.changes[i+1].at + shift},
		offset:       z.changes[i].offset,
		offsetBefore: z.changes[max(i-1, 0)].offset,
	}
}

// periods yields, whole, the periods that overlap s.
func (z *zone) periods(s span) iter.Seq[period] {
	return func(yield func(period) bool) {
		for t := s.start; t < s.end; {
			p := z.periodAt(t)
			if !yield(p) {
				return
			}
			t = p.end
		}
	}
}

// highWater returns the latest wall time that the clocks have shown up to and
// including t. It stands still while they repeat an hour.
func (z *zone) highWater(t int64) int64 {
	p := z.periodAt(t)
	return max(t+p.offset, p.start-1+p.offsetBefore)
}

// firstReaching returns the first instant at which the clocks show the given
// wall time or a later one.
func (z *zone) firstReaching(wall int64) int64 {
	p := z.periodAt(wall - maxShift)
	for wall-p.offset >= p.end {
		p = z.periodAt(p.end)
	}
	return max(wall-p.offset, p.start)
}
