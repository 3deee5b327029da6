package store

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
)

// sweep is one task's way through a pass.
type sweep struct {
	*taskRow
	// cutoff is when a tick must have ended to go, and end the first fire time that stays in any case.
	cutoff, end instant
	// over is set once the task has ended for longer than its Keep, and needs no last tick.
	over bool
	// empty is set at the end, if the task is over and has no ticks left.
	empty bool

	// The fire times up to cursor have been dealt with. page is how many to read next.
	cursor instant
	page   int
	// spared counts the ticks before end that had to stay, and misses the times that the task was locked.
	spared, misses int
}

func sweepName(s *sweep) string { return s.Name }

// sweep prunes some tasks to the end, and says when to come back to each.
func (p *pruner) sweep(ctx context.Context, names []string) error {
	sweeps, err := p.store.glance(ctx).planSweeps(names, p.now)
	if err != nil {
		return err
	}
	if err := p.pruneTicks(ctx, sweeps); err != nil {
		return err
	}
	var gone int
	err = p.transact(ctx, func(t *tx) error {
		// A task that was skipped here would keep the late turn that was meant for a node's death.
		sweeps, err := t.lockSweeps(sweeps, waitForRow)
		if err != nil {
			return err
		}
		if err := t.pruneHistory(sweeps, p.now); err != nil {
			return err
		}
		if err := t.markEmpty(filter(sweeps, func(s *sweep) bool { return s.over })); err != nil {
			return err
		}
		for wait, sweeps := range groupBy(sweeps, (*sweep).interval) {
			if err := t.pruneAt(project(sweeps, sweepName), p.now.add(wait)); err != nil {
				return err
			}
		}
		gone, err = t.forgetTasks(sweeps, p.now)
		return err
	})
	if err == nil {
		p.Tasks += gone
	}
	return err
}

// interval lets history outlast its Keep by a few percent. Every sweep reads the
// ticks that must stay, so a task with many of them is swept less often.
func (s *sweep) interval() time.Duration {
	const day = 24 * time.Hour
	switch {
	case s.misses >= mostMisses:
		return pruneInterval
	case s.over && s.empty && s.Origin == stored:
		return 365 * day // There may be millions, and only a person can give one another tick.
	case s.over && s.empty:
		return day
	}
	return min(max(s.task().keep()/30, time.Duration(s.spared/100)*time.Second, pruneInterval), day)
}

// lockSweeps returns those whose task could be locked, and has not been revised since they were planned.
func (t *tx) lockSweeps(sweeps []*sweep, lock locking) ([]*sweep, error) {
	rows, err := t.loadTasks(project(sweeps, sweepName), lock)
	locked := indexBy(rows, taskName)
	return filter(sweeps, func(s *sweep) bool {
		r := locked[s.Name]
		if r == nil || r.RevisionID != s.RevisionID {
			return false
		}
		s.taskRow = r
		return true
	}), err
}

// planSweeps finds how far each task may be pruned. It needs no lock, since
// only an edit can bring that point back.
func (t *tx) planSweeps(names []string, now instant) ([]*sweep, error) {
	rows, err := t.loadTasks(names, unlocked)
	if err != nil {
		return nil, err
	}
	sweeps := project(filter(rows, func(r *taskRow) bool { return r.revision.Broken == nil }), func(r *taskRow) *sweep { return newSweep(r, now) })
	for _, s := range filter(sweeps, func(s *sweep) bool { return s.task().After != "" && s.Origin != removed }) {
		owed, err := t.oldestOwed(s.taskRow)
		if err != nil {
			return nil, err
		}
		s.end = min(s.end, owed)
	}

	// Most tasks have nothing that old, and need no more than this look.
	oldest, err := t.fireTimesAt(oldestEnd, project(sweeps, sweepName))
	if err != nil {
		return nil, err
	}
	hasOld := func(s *sweep) bool { return oldest[s.Name] != 0 && oldest[s.Name] < s.end }
	lasting := filter(sweeps, func(s *sweep) bool { return hasOld(s) && !s.over })
	floors, err := selectMarks(t, `SELECT task, fire_time AS at FROM tickq_ticks FORCE INDEX (one_per_due_time)
		WHERE task = ? AND fire_time <= ? ORDER BY fire_time DESC LIMIT 1 OFFSET ?`,
		filter(lasting, func(s *sweep) bool { return s.task().Keep == 0 }), func(s *sweep) []any { return []any{s.Name, now, keptTicks - 1} })
	if err != nil {
		return nil, err
	}
	lastEnds, err := selectMarks(t, `SELECT task, fire_time AS at FROM tickq_ticks FORCE INDEX (one_per_due_time)
		WHERE task = ? AND state <> 'pending' ORDER BY fire_time DESC LIMIT 1`,
		filter(lasting, func(s *sweep) bool { return s.task().Keep != 0 }), func(s *sweep) []any { return []any{s.Name} })
	for _, s := range lasting {
		s.end = min(s.end, cmp.Or(floors[s.Name], lastEnds[s.Name], oldest[s.Name]))
	}
	for _, s := range sweeps {
		if s.end = s.wholePeriodsBefore(s.end); hasOld(s) {
			s.page = 4
		}
	}
	return sweeps, err
}

func newSweep(r *taskRow, now instant) *sweep {
	s := &sweep{taskRow: r, cutoff: now.add(-r.task().keep())}
	s.over = r.endedAt() < s.cutoff
	s.end = min(s.cutoff, max(r.ProducedThrough+1, r.NextFire)) // The first fire time that may be unproduced.
	if r.task().FixedDelay > 0 && r.Origin != removed {
		s.end = min(s.end, r.LastFire) // The next is reckoned from it.
	}
	return s
}

// endedAt is when a task was removed or, as a stored one-off, had its time. For any other it is never.
func (r *taskRow) endedAt() instant {
	oneOff := r.Origin == stored && r.task().OneOff()
	if r.Origin != removed && !oneOff || r.VisitAt != never || !r.Settled {
		return never
	}
	return max(r.revision.since, r.LastFire)
}

// OneOff reports a task whose schedule is "@at" a time.
func (t *Task) OneOff() bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(t.Schedule)), "@at")
}

// wholePeriodsBefore moves an end back to where its once_per period starts, since
// a period's tick is all that keeps a second one out.
func (s *sweep) wholePeriodsBefore(end instant) instant {
	if s.task().OncePer == "" || end <= 0 || s.over {
		return end
	}
	start, _ := s.periodOf(end)
	return start
}

func (s *sweep) periodOf(fire instant) (start, end instant) {
	from, until := s.task().PeriodAround(fire.time())
	return instantOf(from), instantOf(until)
}

// oldestOwed is the oldest fire time that an After task may yet get from its leader:
// one that is unfinished there, may be replayed, or whose cue is still waiting.
func (t *tx) oldestOwed(r *taskRow) (instant, error) {
	leader := r.task().After
	owed, err := selectColumn[instant](t, `SELECT line_start FROM tickq_gates WHERE task = ? AND line_start <= line_end
		UNION ALL SELECT COALESCE(MIN(fire_time), ?) FROM tickq_ticks FORCE INDEX (by_flag) WHERE flag = 'extra' AND task = ?
		UNION ALL SELECT COALESCE(MIN(fire_time), ?) FROM tickq_ticks FORCE INDEX (by_flag) WHERE flag = 'failed' AND task = ?
		UNION ALL SELECT COALESCE(MIN(fire_time), ?) FROM tickq_ticks FORCE INDEX (by_flag) WHERE flag = 'lost' AND task = ?
		UNION ALL SELECT k.fire_time FROM tickq_cues c STRAIGHT_JOIN tickq_ticks k ON k.id = c.tick_id WHERE c.task = ?`,
		leader, never, leader, never, leader, never, leader, r.Name)
	return slices.Min(append(owed, never)), err
}
