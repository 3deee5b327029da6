package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// Health is how a task stands.
type Health struct {
	TaskRecord
	// NoProducer says that no live node would make its ticks, and NoWorker that none would run them.
	NoProducer, NoWorker bool
	// Failed and Lost count the ticks that nobody has replayed or resolved.
	Failed, Lost int64
	// Waiting counts the ticks that are due and do not run.
	Waiting int64
	// Recent has its newest ticks that have ended, newest first.
	Recent []Tick
}

// HealthFilter picks a page of tasks. Removed tasks are found only by Task.
type HealthFilter struct {
	// Task picks one by its name, and Search those whose name contains it, in any case of A to Z.
	Task, Search string
	// After goes on from the last name of an earlier page.
	After string
	Limit int
	// Troubled picks the tasks that are broken, made far ahead, without a producer or
	// a worker, have failed or lost ticks, or are among Also.
	Troubled bool
	Also     []string
	// Recent is the length of each Health.Recent.
	Recent int
}

// Health returns a page of tasks in order of name.
func (c *Census) Health(ctx context.Context, f HealthFilter) ([]Health, error) {
	t := c.store.report(ctx)
	t.clock = instantOf(c.Now)
	page, err := c.pick(t, f)
	if err == nil {
		err = t.countUnresolved(page)
	}
	if err == nil {
		err = t.countWaiting(page, c.Running)
	}
	if err == nil {
		err = t.addRecent(page, f.Recent)
	}
	if err != nil {
		return nil, fmt.Errorf("read the status of tasks: %w", err)
	}
	return project(slices.Sorted(maps.Keys(page)), func(name string) Health { return *page[name] }), nil
}

func (c *Census) pick(t *tx, f HealthFilter) (map[string]*Health, error) {
	picks := []clause{{`t.name > ? AND t.origin <> 'removed'`, []any{f.After}}}
	if f.Task != "" {
		picks = []clause{{`t.name = ?`, []any{f.Task}}}
	}
	if f.Search != "" {
		picks = append(picks, clause{`INSTR(LOWER(CAST(t.name AS CHAR)), LOWER(?)) > 0`, []any{f.Search}})
	}
	if f.Troubled {
		picks = append(picks, c.troubled(f.Also))
	}
	type row struct {
		taskRow
		NoProducer bool `db:"no_producer"`
		NoWorker   bool `db:"no_worker"`
	}
	where, noWorker := joinClauses("AND", picks...), c.noWorker()
	rows, err := selectRows[row](t, `SELECT `+taskColumns+`, `+c.noProducer().sql+` AS no_producer, `+noWorker.sql+` AS no_worker
		FROM tickq_tasks t WHERE `+where.sql+` ORDER BY name LIMIT ?`, slices.Concat(noWorker.args, where.args, []any{f.Limit})...)
	if _, err := t.withRevisions(project(rows, func(r *row) *taskRow { return &r.taskRow }), err); err != nil {
		return nil, err
	}
	page := map[string]*Health{}
	for _, r := range rows {
		page[r.Name] = &Health{TaskRecord: r.record(), NoProducer: r.NoProducer, NoWorker: r.NoWorker, Recent: []Tick{}}
	}
	return page, nil
}

// tally is a count of one task's ticks.
type tally struct {
	Task  string `db:"task"`
	Flag  string `db:"flag"`
	Count int64  `db:"n"`
}

func (t *tx) countUnresolved(page map[string]*Health) error {
	tallies, err := selectIn[tally](t, `SELECT task, flag, COUNT(*) AS n FROM tickq_ticks FORCE INDEX (by_flag)
		WHERE `+unresolved+` AND task IN (?) GROUP BY flag, task`, slices.Collect(maps.Keys(page)))
	for _, n := range tallies {
		if State(n.Flag) == Lost {
			page[n.Task].Lost = n.Count
		} else {
			page[n.Task].Failed = n.Count
		}
	}
	return err
}

// countWaiting counts in the three places where ticks wait: gates' lines, among extras, and ungated in ready.
func (t *tx) countWaiting(page map[string]*Health, running []Tick) error {
	names := slices.Collect(maps.Keys(page))
	lines, err := selectIn[stretch](t, `SELECT `+lineColumns+` FROM tickq_gates FORCE INDEX (one_per_shard)
		WHERE line_start <= LEAST(line_end, ?) AND task IN (?)`, names, t.clock)
	if err != nil {
		return err
	}
	scheduled, err := selectUnion[tally](t, joinLines(lines), func(s *stretch) clause {
		return clause{`SELECT task, COUNT(*) AS n FROM tickq_ticks FORCE INDEX (one_per_due_time)
			WHERE task = ? AND fire_time BETWEEN ? AND ? AND state = 'pending' AND cause = 'schedule' AND gated GROUP BY task`,
			[]any{s.Task, s.First, min(s.Last, t.clock)}}
	})
	if err != nil {
		return err
	}
	extras, err := selectIn[tally](t, `SELECT task, COUNT(*) AS n FROM tickq_ticks FORCE INDEX (by_flag)
		WHERE flag = 'extra' AND task IN (?) GROUP BY task`, names)
	if err != nil {
		return err
	}
	ungated, err := selectIn[tally](t, `SELECT k.task, COUNT(*) AS n FROM tickq_ready r STRAIGHT_JOIN tickq_ticks k ON k.id = r.tick_id
		WHERE k.fire_time <= ? AND NOT k.gated AND k.cause = 'schedule'
		  AND r.gate_id IN (SELECT id FROM tickq_gates WHERE task IN (?)) GROUP BY k.task`, names, t.clock)
	for _, n := range slices.Concat(scheduled, extras, ungated) {
		page[n.Task].Waiting += n.Count
	}
	for _, k := range running {
		if c := page[k.Task]; c != nil && c.Waiting > 0 && (k.Gated || k.Cause != BySchedule) {
			c.Waiting--
		}
	}
	return err
}

func (t *tx) addRecent(page map[string]*Health, length int) error {
	if length == 0 {
		return nil
	}
	ticks, err := t.lastEnded(slices.Sorted(maps.Keys(page)), length)
	for _, k := range ticks {
		page[k.Task].Recent = append(page[k.Task].Recent, k)
	}
	for _, h := range page {
		slices.SortFunc(h.Recent, Filter{}.compare)
	}
	return err
}

// lastEnded returns up to so many of each task's newest ticks that have ended.
func (t *tx) lastEnded(names []string, length int) (ticks []Tick, err error) {
	if length == 1 { // For most tasks that is the newest of all, which costs a tenth to find.
		ids, err := selectColumnIn[int64](t, `SELECT `+endOfLedgerSQL("id", newestEnd)+` FROM tickq_tasks t WHERE name IN (?)`, names)
		if err != nil {
			return nil, err
		}
		if ticks, err = t.viewTicks(ids, nil); err != nil {
			return nil, err
		}
		names = project(filter(ticks, func(k Tick) bool { return !k.State.Ended() }), func(k Tick) string { return k.Task })
		ticks = filter(ticks, func(k Tick) bool { return k.State.Ended() })
	}
	spots, err := selectPer[spot](t, `SELECT id FROM tickq_ticks FORCE INDEX (one_per_due_time)
		WHERE task = ? AND state <> 'pending' ORDER BY fire_time DESC, shard DESC LIMIT ?`,
		names, func(name string) []any { return []any{name, length} })
	if err != nil {
		return nil, err
	}
	more, err := t.viewTicks(project(spots, func(k *spot) int64 { return k.ID }), nil)
	return append(ticks, more...), err
}
