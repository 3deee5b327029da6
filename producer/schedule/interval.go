package schedule

import (
	"errors"
	"fmt"
	"time"
)

// An interval is "@every": the multiples of a number of seconds. Counting from
// the Unix epoch, not from a start-up, makes every node agree.
type interval int64

func parseInterval(text string) (rule, error) {
	if text == "" {
		return nil, errors.New("@every needs a duration, as in @every 90s")
	}
	d, err := ParseDuration(text)
	if err != nil {
		return nil, fmt.Errorf("@every: %w", err)
	}
	if d < time.Second || d%time.Second != 0 {
		return nil, fmt.Errorf("@every %s: want a whole number of seconds, 1s or more", text)
	}
	return interval(d / time.Second), nil
}

// before returns how many multiples lie in [0, t).
func (n interval) before(t int64) int64 { return (t + int64(n) - 1) / int64(n) }

func (n interval) next(t int64) int64            { return n.before(t) * int64(n) }
func (n interval) prev(t int64) int64            { return t - t%int64(n) }
func (n interval) count(from, until int64) int64 { return n.before(until) - n.before(from) }

func (n interval) describe() string {
	switch {
	// One day stays "24 hours", since "every day" would suggest a fixed time in the zone.
	case n%secondsPerDay == 0 && n > secondsPerDay:
		return every(int(n/secondsPerDay), "day")
	case n%3600 == 0:
		return every(int(n/3600), "hour")
	case n%60 == 0:
		return every(int(n/60), "minute")
	}
	return every(int(n), "second")
}
