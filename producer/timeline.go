package producer

import (
	"slices"
	"sort"
	"time"

	"github.com/tickq/tickq/producer/schedule"
	"github.com/tickq/tickq/store"
)

// instant is the smallest step of the database's clock.
const instant = time.Microsecond

// timeline is a task's fire times across its revisions, oldest span first.
type timeline []span

// span is the fire times after from, up to and including through, under one revision.
type span struct {
	from, through time.Time
	task          *store.Task
	schedule      *schedule.Schedule
	paused        bool
	// removed is set if the task was removed at some time after the span.
	removed bool
}

// newTimeline leaves out the time in which the task had no schedule, or was removed.
func newTimeline(revisions []store.Revision) (timeline, error) {
	var spans timeline
	end, removed := store.Forever, false
	// Backwards, so that a later revision wins even if the clock went back between them.
	for i := len(revisions) - 1; i >= 0; i-- {
		r := &revisions[i]
		removed = removed || r.Action == store.Removed
		if !r.Since.Before(end) {
			continue
		}
		s, err := ScheduleOf(&r.Task)
		if r.Broken != nil {
			err = r.Broken
		}
		if err != nil && i == len(revisions)-1 && !removed {
			return nil, err // An old revision that is broken must not block the one that mends it.
		}
		if s != nil && r.Action != store.Removed {
			live := span{from: r.Since, through: end, task: &r.Task, schedule: s, removed: removed}
			if r.PausedUntil.After(r.Since) {
				pause := live
				pause.paused, pause.through = true, earlier(r.PausedUntil, end)
				live.from = pause.through
				spans = append(spans, live, pause)
			} else {
				spans = append(spans, live)
			}
		}
		end = r.Since
	}
	slices.Reverse(spans)
	return spans, nil
}

// next returns the first fire time after a time, with its span, or nil if there is none.
func (t timeline) next(after time.Time) (time.Time, *span) {
	for i := range t {
		if s := &t[i]; s.through.After(after) {
			if at, ok := s.schedule.Next(later(after, s.from)); ok && !at.After(s.through) {
				return at, s
			}
		}
	}
	return time.Time{}, nil
}

// from drops the spans that end by a time, so that a walk along a long history does not pass them again.
func (t timeline) from(after time.Time) timeline {
	return t[sort.Search(len(t), func(i int) bool { return t[i].through.After(after) }):]
}

// prev returns the last fire time before a time, or the zero time.
func (t timeline) prev(before time.Time) time.Time {
	for _, s := range slices.Backward(t) {
		if !s.from.Before(before) {
			continue
		}
		if at, ok := s.schedule.Prev(earlier(before, s.through.Add(instant))); ok && at.After(s.from) {
			return at
		}
	}
	return time.Time{}
}

// has reports whether a time is a fire time.
func (t timeline) has(at time.Time) bool {
	next, _ := t.next(at.Add(-instant))
	return next.Equal(at)
}

// count returns the number of fire times in a window.
func (t timeline) count(w window) (n int64) {
	for _, s := range t {
		if from, until := later(w.since, s.from.Add(instant)), earlier(w.until, s.through.Add(instant)); from.Before(until) {
			n += s.schedule.Count(from, until)
		}
	}
	return n
}

// lastBy returns the span's last fire time up to and including a time, which must have one.
func (s *span) lastBy(by time.Time) time.Time {
	at, _ := s.schedule.Prev(earlier(by, s.through).Add(instant))
	return at
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
