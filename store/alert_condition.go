package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	// alertGrace is how long a restart or a deploy may hold things up without an alert.
	alertGrace    = time.Minute
	watchInterval = 10 * time.Second
)

// condition is something that is wrong for a while. It is told once, and again
// only after a check has found it gone.
type condition struct {
	Kind AlertKind `db:"kind"`
	// Subject is a task, or what many tasks lack together.
	Subject string  `db:"subject"`
	Since   instant `db:"since"`
	Raised  bool    `db:"raised"`
}

// findings are the conditions of one kind that hold now, by subject.
type findings map[string]incident

// brokenSQL is true for a broken task. The index holds one byte of the text, so
// with a test for not empty the server would read every row.
const brokenSQL = `broken >= CHAR(1)`

// suspicionSQL is false when CheckConditions would have nothing to do.
func suspicionSQL(now string) string {
	overdue := now + ` - ` + literal(2*second)
	return `EXISTS (SELECT 1 FROM tickq_conditions)
		OR EXISTS (SELECT 1 FROM tickq_tasks FORCE INDEX (by_broken) WHERE ` + brokenSQL + `)
		OR (SELECT MIN(visit_at) FROM tickq_tasks) < ` + overdue + `
		OR EXISTS (SELECT 1 FROM tickq_cues)
		OR EXISTS (SELECT 1 FROM tickq_claims WHERE claimed_at < ` + now + ` - ` + literal(alertGrace.Microseconds()) + `)
		OR EXISTS (SELECT 1 FROM tickq_ready WHERE run_at < ` + overdue + `)`
}

// CheckConditions raises alerts for tasks that are broken or blocked, or have no
// worker or no producer, unless a peer has just looked.
//
// inTouch is how long the caller has had the database without a break. After an
// outage its peers get time to come back.
func (s *Store) CheckConditions(ctx context.Context, inTouch time.Duration) error {
	err := s.takeTurn(ctx, watchChore, func(t *tx, c *chore) error {
		c.DueAt = t.clock.add(watchInterval)
		known, err := selectRows[condition](t, `SELECT kind, subject, since, raised FROM tickq_conditions`)
		if err != nil {
			return err
		}
		byKind := groupBy(known, func(c *condition) AlertKind { return c.Kind })
		for _, check := range []struct {
			kind  AlertKind
			grace time.Duration
			find  func() (findings, error)
		}{
			{AlertBroken, 0, t.findBroken},
			{AlertBlocked, 0, t.findBlocked}, // It counts its grace from the run's own times.
			{AlertNoWorker, alertGrace, t.findNoWorker},
			{AlertNoProducer, alertGrace, t.findNoProducer},
		} {
			found, err := check.find()
			if err != nil {
				return err
			}
			ripe := func(c *condition) bool { return min(t.clock.sub(c.Since), inTouch) >= check.grace }
			if err := t.track(check.kind, byKind[check.kind], found, ripe); err != nil {
				return err
			}
		}
		return t.flush()
	})
	if err != nil {
		return fmt.Errorf("check on tasks: %w", err)
	}
	return nil
}

// track brings the known conditions of a kind in line with those found, and raises the ripe ones.
func (t *tx) track(kind AlertKind, known []*condition, found findings, ripe func(*condition) bool) error {
	bySubject := indexBy(known, func(c *condition) string { return c.Subject })
	var changed []*condition
	for subject, i := range found {
		c := bySubject[subject]
		delete(bySubject, subject)
		isNew := c == nil || c.Since > t.clock && !c.Raised
		if isNew {
			c = &condition{Kind: kind, Subject: subject, Since: t.clock}
		}
		if !c.Raised && ripe(c) {
			i.Kind, c.Raised = kind, true
			t.raise(i)
		} else if !isNew {
			continue
		}
		changed = append(changed, c)
	}
	if err := execIn(t, `DELETE FROM tickq_conditions WHERE kind = ? AND subject IN (?)`, slices.Collect(maps.Keys(bySubject)), string(kind)); err != nil {
		return err
	}
	return insertRows(t, `INSERT INTO tickq_conditions (kind, subject, since, raised) VALUES (?)
		ON DUPLICATE KEY UPDATE since = VALUES(since), raised = VALUES(raised)`,
		changed, func(c *condition) []any { return []any{string(c.Kind), c.Subject, c.Since, c.Raised} })
}

func (t *tx) findBroken() (findings, error) {
	rows, err := selectRows[incident](t, `SELECT name AS task, broken AS detail FROM tickq_tasks FORCE INDEX (by_broken)
		WHERE `+brokenSQL+` AND origin <> 'removed'`)
	found := findings{}
	for _, i := range rows {
		found[i.Task] = *i
	}
	return found, err
}

// findBlocked finds the runs that have kept a scheduled tick waiting for the grace.
func (t *tx) findBlocked() (findings, error) {
	holds, err := t.allHolds()
	if err != nil {
		return nil, err
	}
	longAgo := t.clock.add(-alertGrace)
	maps.DeleteFunc(holds, func(_ int64, h *hold) bool { return h.claim.ClaimedAt > longAgo })
	ticks, err := t.loadTicks(slices.Collect(maps.Keys(holds)), unlocked)
	if err != nil {
		return nil, err
	}
	running := filter(slices.Collect(maps.Values(ticks)), func(k *tick) bool { return k.Gated })
	gates, err := t.loadGates(project(running, tickGateID), unlocked)
	if err != nil {
		return nil, err
	}
	found := findings{}
	for _, k := range running {
		g, next := gates[k.GateID], k.NextFire
		if g == nil || g.revision.pausedUntil > longAgo {
			continue
		}
		if k.Cause != BySchedule {
			next = g.LineStart
		}
		if claim := holds[k.ID].claim; next <= g.LineEnd && next.add(g.task().Offset()) <= longAgo {
			found[g.Task] = incident{Task: g.Task, TickID: k.ID, Attempt: k.Attempt + 1, FireTime: k.FireTime,
				Detail: fmt.Sprintf("it has run for %v on node %s, and the tick of %v cannot start until it ends or is cancelled",
					t.clock.sub(claim.ClaimedAt).Round(time.Second), claim.Node, next)}
		}
	}
	return found, nil
}

// findNoWorker goes by handler, which 100,000 stored tasks may share. It reads only
// the front of each lane, where the ticks that nobody claims end up.
func (t *tx) findNoWorker() (findings, error) {
	type demand struct {
		Queue   string `db:"queue"`
		Handler string `db:"handler"`
		TickID  int64  `db:"tick_id"`
		lane    lane
	}
	queues, err := selectColumn[string](t, `SELECT DISTINCT queue FROM tickq_ready`)
	if err != nil {
		return nil, err
	}
	var lanes []demand
	for _, queue := range queues {
		lanes = append(lanes, demand{Queue: queue, lane: punctual}, demand{Queue: queue, lane: behind})
	}
	demands, err := selectPer[demand](t, `SELECT queue, handler, MIN(tick_id) AS tick_id FROM (
		SELECT queue, handler, tick_id FROM tickq_ready WHERE queue = ? AND lane = ? AND run_at <= ? AND node_name = ''
		ORDER BY run_at LIMIT 20000) front GROUP BY queue, handler`,
		lanes, func(d demand) []any { return []any{d.Queue, int(d.lane), t.clock} })
	if err != nil {
		return nil, err
	}
	type offer struct {
		nodeRow
		Handler string `db:"handler"`
	}
	offers, err := selectIn[offer](t, `SELECT h.handler, n.roles FROM tickq_nodes n STRAIGHT_JOIN tickq_handlers h ON h.node_id = n.id
		WHERE n.beat_at >= ? AND h.handler IN (?)`, project(demands, func(d *demand) string { return d.Handler }), t.liveSince())
	if err != nil {
		return nil, err
	}
	byHandler := groupBy(offers, func(o *offer) string { return o.Handler })
	unmet := indexBy(filter(demands, func(d *demand) bool {
		return !slices.ContainsFunc(byHandler[d.Handler], func(o *offer) bool { return o.roles().Queues[d.Queue] > 0 })
	}), func(d *demand) int64 { return d.TickID })

	examples, err := selectIn[incident](t, `SELECT task, id AS tick_id, fire_time FROM tickq_ticks WHERE id IN (?)`, slices.Collect(maps.Keys(unmet)))
	found := findings{}
	for _, i := range examples {
		d := unmet[i.TickID]
		i.Detail = fmt.Sprintf("ticks are due, and no live worker has the handler %q and the queue %q", d.Handler, d.Queue)
		found[d.Handler] = *i
	}
	return found, err
}

// findNoProducer finds the tasks that wait for a producer in vain. Any producer
// would do for stored tasks, so those are one condition.
func (t *tx) findNoProducer() (findings, error) {
	const waiting = `SELECT t.name AS task, t.next_fire AS fire_time FROM %s STRAIGHT_JOIN tickq_revisions r ON r.id = t.revision
		WHERE %s AND r.paused_until < ? AND t.broken = '' AND t.origin = ?
		  AND NOT EXISTS (SELECT 1 FROM tickq_nodes n STRAIGHT_JOIN tickq_declarations d ON d.node_id = n.id WHERE d.task = t.name AND n.beat_at >= ?)
		LIMIT ?`
	find := func(from origin, limit int) ([]*incident, error) {
		args := []any{t.clock, string(from), t.liveSince(), limit}
		return selectRows[incident](t, `SELECT * FROM (`+
			fmt.Sprintf(waiting, `tickq_tasks t FORCE INDEX (by_visit)`, `t.visit_at < ? AND t.next_fire < ?`)+`) due UNION SELECT * FROM (`+
			fmt.Sprintf(waiting, `(SELECT DISTINCT task FROM tickq_cues) c STRAIGHT_JOIN tickq_tasks t ON t.name = c.task`, `TRUE`)+`) cued`,
			slices.Concat([]any{t.clock, t.clock}, args, args)...)
	}
	found := findings{}
	undeclared, err := find(declared, 100_000)
	if err != nil {
		return nil, err
	}
	for _, i := range undeclared {
		i.Detail = "no live producer declares it: start one, or if it is retired, run " + Command("remove", i.Task)
		found[i.Task] = *i
	}
	live, err := t.liveRoles()
	if err != nil || slices.ContainsFunc(live, func(r Roles) bool { return r.Producer }) {
		return found, err
	}
	examples, err := find(stored, 1)
	for _, i := range examples {
		i.Detail = "no producer is live, so no stored task gets ticks"
		found[""] = *i
	}
	return found, err
}
