package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// once is "@at": a single instant.
type once struct {
	at   int64
	zone *zone
}

func parseOnce(text string, z *zone) (rule, error) {
	if text == "" {
		return nil, errors.New("@at needs a time, as in @at 2030-01-31 09:00")
	}
	t, hasOffset, ok := parseTimestamp(text)
	if !ok {
		return nil, fmt.Errorf("@at %q is not a time: want one like 2030-01-31 09:00, 2030-01-31T09:00:30 "+
			"or 2030-01-31T09:00:00+08:00", text)
	}
	if t.Nanosecond() != 0 {
		return nil, fmt.Errorf("@at %s: want a whole second", text)
	}
	at := t.Unix()
	if !hasOffset {
		at = z.firstReaching(at)
	}
	if at < startOfTime || at >= endOfTime {
		return nil, fmt.Errorf("@at %s: want a time in the years 1970 to 9999, UTC", text)
	}
	return once{at, z}, nil
}

// parseTimestamp reads RFC 3339 with optional seconds and offset, and with a
// space or a T. A time without an offset is returned as if it were UTC.
func parseTimestamp(text string) (t time.Time, hasOffset, ok bool) {
	text = strings.Replace(strings.ToUpper(text), " ", "T", 1)
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, false, true
		}
		if t, err := time.Parse(layout+"Z07:00", text); err == nil {
			return t, true, true
		}
	}
	return time.Time{}, false, false
}

func (o once) next(t int64) int64 {
	if t > o.at {
		return endOfTime
	}
	return o.at
}

func (o once) prev(t int64) int64 {
	if t < o.at {
		return startOfTime - 1
	}
	return o.at
}

func (o once) count(from, until int64) int64 {
	if from <= o.at && o.at < until {
		return 1
	}
	return 0
}

func (o once) describe() string {
	d, clock := splitWall(o.at + o.zone.periodAt(o.at).offset)
	return fmt.Sprintf("once, on %s at %s", d, formatClock(clock, clock%60 != 0))
}
