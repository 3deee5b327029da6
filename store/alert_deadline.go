package store

import (
	"context"
	"fmt"
	"time"
)

const (
	// longestUnchecked bounds a deadline's CheckAt, so that one set by a wrong clock stands out.
	longestUnchecked = 24 * time.Hour
	// deadlineSlack lets the outcome of a run that ended just in time be stored.
	deadlineSlack    = 2 * time.Second
	deadlinesPerPass = 500
)

// deadline is how far the fire times of a task with DoneWithin have been checked.
type deadline struct {
	Task           string  `db:"task"`
	CheckedThrough instant `db:"checked_through"`
	CheckAt        instant `db:"check_at"`

	within time.Duration
	// source has the fire times: the task itself, or the first in its chain of After.
	source *taskRow
	// The fire times up to horizon are judged now, and next is the first after that.
	horizon, next instant
}

// watchDeadlines starts the watch on tasks that get a DoneWithin, and again when a pause begins or ends.
func (t *tx) watchDeadlines(changes []change) error {
	var fresh, edited []change
	for _, c := range filter(changes, func(c change) bool { return c.task.DoneWithin > 0 }) {
		if was := c.row.revision; was.Task.DoneWithin == 0 || was.removed() || max(was.pausedUntil, c.pausedUntil) > t.clock {
			fresh = append(fresh, c)
		} else {
			edited = append(edited, c)
		}
	}
	const upsert = `INSERT INTO tickq_deadlines (task, checked_through, check_at) VALUES (?) ON DUPLICATE KEY UPDATE check_at = VALUES(check_at)`
	values := func(c change) []any { return []any{c.row.Name, max(t.clock, c.pausedUntil), t.clock} }
	if err := insertRows(t, upsert+`, checked_through = VALUES(checked_through)`, fresh, values); err != nil {
		return err
	}
	return insertRows(t, upsert, edited, values)
}

// CheckDeadlines raises an alert for each fire time that was not done within its
// task's DoneWithin. Nodes that call it at once get different tasks.
func (s *Store) CheckDeadlines(ctx context.Context) error {
	for found := deadlinesPerPass; found == deadlinesPerPass; {
		err := s.transact(ctx, func(t *tx) error {
			if err := t.readClock(); err != nil {
				return err
			}
			due, err := selectRows[deadline](t, `SELECT task, checked_through, check_at FROM tickq_deadlines
				WHERE `+dueSQL("check_at", literal(t.clock), 2*longestUnchecked)+` LIMIT ?`+string(skipLocked), deadlinesPerPass)
			if found = len(due); err != nil {
				return err
			}
			return t.checkDeadlines(due)
		})
		if err != nil {
			return fmt.Errorf("check done_within: %w", err)
		}
	}
	return nil
}

func (t *tx) checkDeadlines(due []*deadline) error {
	due, err := t.prepareDeadlines(due)
	if err != nil {
		return err
	}
	for _, step := range []func([]*deadline) error{t.checkTicks, t.checkFollowers, t.checkGaps, t.checkUnproduced} {
		if err := step(due); err != nil {
			return err
		}
	}
	err = insertRows(t, `INSERT INTO tickq_deadlines (task, checked_through, check_at) VALUES (?)
		ON DUPLICATE KEY UPDATE checked_through = VALUES(checked_through), check_at = VALUES(check_at)`,
		due, func(d *deadline) []any {
			return []any{d.Task, max(d.CheckedThrough, d.horizon), min(d.next.add(d.within+deadlineSlack), t.clock.add(longestUnchecked))}
		})
	if err != nil {
		return err
	}
	return t.flush()
}

// prepareDeadlines loads the tasks, and deletes the deadlines that they no longer have.
func (t *tx) prepareDeadlines(due []*deadline) (kept []*deadline, err error) {
	rows, err := t.loadTasks(project(due, func(d *deadline) string { return d.Task }), unlocked)
	if err != nil {
		return nil, err
	}
	tasks := indexBy(rows, taskName)
	for _, d := range due {
		r := tasks[d.Task]
		if r == nil || r.Origin == removed || r.task().DoneWithin == 0 {
			if _, err := t.exec(`DELETE FROM tickq_deadlines WHERE task = ?`, d.Task); err != nil {
				return nil, err
			}
			continue
		}
		if d.source, err = t.sourceOf(r); err != nil {
			return nil, err
		}
		d.within = r.task().DoneWithin
		d.horizon, d.next = t.clock.add(-d.within-deadlineSlack), never
		d.CheckedThrough = min(d.CheckedThrough, max(t.clock, r.revision.pausedUntil)) // In case the clock was ahead.
		kept = append(kept, d)
	}
	return kept, nil
}

func (t *tx) sourceOf(r *taskRow) (*taskRow, error) {
	for seen := map[string]bool{}; r.task().After != "" && !seen[r.Name]; {
		seen[r.Name] = true
		leaders, err := t.loadTasks([]string{r.task().After}, unlocked)
		if err != nil || len(leaders) == 0 {
			return r, err
		}
		r = leaders[0]
	}
	return r, nil
}

func (t *tx) raiseOverdue(d *deadline, i incident, why string) {
	i.Task, i.Kind, i.Detail = d.Task, AlertOverdue, fmt.Sprintf("not done within %v: %s", d.within, why)
	t.raise(i)
}

func byDeadlineTask(due []*deadline) map[string]*deadline {
	return indexBy(due, func(d *deadline) string { return d.Task })
}

// scheduledBetween picks the ticks k of one task in a range of fire times, less those that were triggered.
const scheduledBetween = `FROM tickq_ticks k FORCE INDEX (one_per_due_time)
	WHERE k.task = ? AND k.fire_time > ? AND k.fire_time <= ? AND k.fire_time % 1000000 = 0`

// checkTicks passes over a tick that was done, and that a person has forced to run again.
func (t *tx) checkTicks(due []*deadline) error {
	missed, err := selectPer[incident](t, `SELECT k.task, COUNT(DISTINCT k.fire_time) AS times, MAX(k.id) AS tick_id `+scheduledBetween+`
		AND (k.state <> 'done' OR k.finished_at > k.fire_time + ?)
		AND 0 = (SELECT COUNT(*) FROM tickq_events e WHERE e.tick_id = k.id AND e.action = 'force') GROUP BY k.task`,
		due, func(d *deadline) []any { return []any{d.Task, d.CheckedThrough, d.horizon, d.within.Microseconds()} })
	if err != nil || len(missed) == 0 {
		return err
	}
	holds, err := t.allHolds()
	if err != nil {
		return err
	}
	ticks, err := selectIn[listedTick](t, `SELECT `+listedTickColumns+` FROM tickq_ticks WHERE id IN (?)`,
		project(missed, func(i *incident) int64 { return i.TickID }))
	deadlines, byTask := byDeadlineTask(due), indexBy(missed, func(i *incident) string { return i.Task })
	for _, k := range ticks {
		view, i := k.view(holds), *byTask[k.Task]
		why := "the tick is " + string(view.State)
		if view.State == Done {
			why = fmt.Sprintf("it took until %v after its fire time", k.FinishedAt.sub(k.FireTime).Round(time.Second))
		}
		i.FireTime, i.Attempt = k.FireTime, view.Attempt
		t.raiseOverdue(deadlines[k.Task], i, why)
	}
	return err
}

// checkFollowers finds the fire times that never came down a chain of After.
func (t *tx) checkFollowers(due []*deadline) error {
	for _, d := range filter(due, func(d *deadline) bool { return d.source.Name != d.Task }) {
		missed, err := selectRows[incident](t, `SELECT COUNT(DISTINCT k.fire_time) AS times, MAX(k.fire_time) AS fire_time `+scheduledBetween+`
			AND 0 = (SELECT COUNT(*) FROM tickq_ticks f WHERE f.task = ? AND f.fire_time = k.fire_time)
			AND 0 = (SELECT COUNT(*) FROM tickq_gaps g WHERE g.task = ? AND g.last_fire > ? AND k.fire_time BETWEEN g.first_fire AND g.last_fire
			  AND g.reason IN ('paused', 'once_per')) GROUP BY k.task`,
			d.source.Name, d.CheckedThrough, d.horizon, d.Task, d.Task, d.CheckedThrough)
		if err != nil {
			return err
		}
		for _, i := range missed {
			t.raiseOverdue(d, *i, "it has no tick, and waits for the task that it runs after")
		}
	}
	return nil
}

// checkGaps judges a gap as a whole, when its first fire time that was not yet checked is overdue.
func (t *tx) checkGaps(due []*deadline) error {
	gaps, err := selectPer[gapRow](t, `SELECT ? AS task, first_fire, last_fire, fires, reason FROM tickq_gaps FORCE INDEX (gaps_by_task)
		WHERE task = ? AND last_fire > ? AND reason IN ('stale', 'no worker')`,
		due, func(d *deadline) []any { return []any{d.Task, d.source.Name, d.CheckedThrough} })
	if err != nil {
		return err
	}
	deadlines := byDeadlineTask(due)
	for _, gap := range gaps {
		d := deadlines[gap.Task]
		if gap.FirstFire <= d.CheckedThrough {
			gap.FirstFire, gap.Fires = gap.LastFire, 1
		}
		if gap.FirstFire > d.horizon {
			d.next = min(d.next, gap.FirstFire)
			continue
		}
		backfilled, err := selectValue[int64](t, `SELECT COUNT(DISTINCT k.fire_time) `+scheduledBetween, d.Task, gap.FirstFire-1, gap.LastFire)
		if err != nil {
			return err
		}
		if backfilled < gap.Fires {
			t.raiseOverdue(d, incident{Times: gap.Fires - backfilled, FireTime: gap.FirstFire}, "it was skipped ("+string(gap.Reason)+")")
			d.horizon = max(d.horizon, gap.LastFire)
		}
	}
	return nil
}

// checkUnproduced also finds each deadline's next fire time.
func (t *tx) checkUnproduced(due []*deadline) error {
	from := func(d *deadline) instant { return max(d.CheckedThrough, d.horizon) }
	upcoming, err := selectMarks(t, `SELECT ? AS task, fire_time AS at FROM tickq_ticks FORCE INDEX (one_per_due_time)
		WHERE task = ? AND fire_time > ? ORDER BY fire_time LIMIT 1`,
		due, func(d *deadline) []any { return []any{d.Task, d.source.Name, from(d)} })
	for _, d := range due {
		fire := d.source.NextFire
		if fire > max(d.CheckedThrough, d.source.revision.pausedUntil) && fire <= d.horizon {
			t.raiseOverdue(d, incident{FireTime: fire}, "no producer has made its tick")
		}
		switch {
		case fire <= from(d): // No producer has said, or the task is paused.
			fire = max(t.clock.add(min(time.Minute-d.within, 0)), d.CheckedThrough)
		case d.source.Name != d.Task || d.source.Follows != "": // Fire times may come that no edit of this task announces.
			fire = min(fire, t.clock)
		}
		if d.next = min(d.next, fire); upcoming[d.Task] != 0 {
			d.next = min(d.next, upcoming[d.Task])
		}
	}
	return err
}
