package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// FarAhead is how far past the clock a task's ticks can have been made only by a clock that was wrong.
const FarAhead = time.Minute

// Condition is how a task stands.
type Condition struct {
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

// Census is the cluster at one moment: who is live, and what runs. Its methods judge tasks by it.
type Census struct {
	Now time.Time
	// Nodes have no Running of their own here.
	Nodes []NodeRecord
	// Running has the oldest start first.
	Running []Tick

	store *Store
}

// Census looks at the nodes and what they run.
func (s *Store) Census(ctx context.Context) (*Census, error) {
	t := s.report(ctx)
	holds, err := t.allHolds()
	c := &Census{store: s}
	if err == nil {
		c.Running, err = t.runningTicks(holds)
	}
	if err == nil {
		c.Nodes, err = t.nodeRecords()
	}
	if err != nil {
		return nil, fmt.Errorf("look at the cluster: %w", err)
	}
	c.Now = t.clock.time()
	return c, nil
}

// clause is a condition with its arguments.
type clause struct {
	sql  string
	args []any
}

func joinClauses(operator string, clauses ...clause) (joined clause) {
	for _, c := range clauses {
		joined.args = append(joined.args, c.args...)
	}
	joined.sql = "(" + strings.Join(project(clauses, func(c clause) string { return c.sql }), " "+operator+" ") + ")"
	return joined
}

func (c *Census) liveIDs(has func(Roles) bool) string {
	nodes := filter(c.Nodes, func(n NodeRecord) bool { return n.Live && has(n.Roles) })
	return strings.Join(project(nodes, func(n NodeRecord) string { return literal(n.ID) }), ",")
}

// noProducer is true for a row of tickq_tasks t that no live producer may visit.
func (c *Census) noProducer() clause {
	ids := c.liveIDs(func(r Roles) bool { return r.Producer })
	if ids == "" {
		return clause{sql: `TRUE`}
	}
	return clause{sql: `(t.origin = 'declared' AND NOT EXISTS (SELECT 1 FROM tickq_declarations d WHERE d.node_id IN (` + ids + `) AND d.task = t.name))`}
}

// noWorker is true for a row of tickq_tasks t whose handler and queue no one live worker has.
func (c *Census) noWorker() clause {
	queues := map[string]int{}
	for _, n := range c.Nodes {
		maps.Copy(queues, n.Queues)
	}
	// Queues that the same nodes serve share one look at those nodes' handlers.
	byNodes := groupBy(slices.Sorted(maps.Keys(queues)), func(queue string) string {
		return c.liveIDs(func(r Roles) bool { return r.Queues[queue] > 0 })
	})
	delete(byNodes, "")
	served := []clause{{sql: `FALSE`}}
	for ids, queues := range byNodes {
		served = append(served, clause{`t.queue IN (` + placeholders(len(queues)) + `)
			AND EXISTS (SELECT 1 FROM tickq_handlers h WHERE h.node_id IN (` + ids + `) AND h.handler = t.handler)`, anys(queues)})
	}
	anyone := joinClauses("OR", served...)
	return clause{`NOT ` + anyone.sql, anyone.args}
}

func anys(names []string) []any { return project(names, func(name string) any { return name }) }

const unresolved = `flag IN ('failed', 'lost')`

// troubled is true for a row of tickq_tasks t that needs a person.
func (c *Census) troubled(also []string) clause {
	troubles := []clause{{`t.broken <> '' OR t.produced_through > ?`, []any{instantOf(c.Now).add(FarAhead)}}, c.noProducer(), c.noWorker(),
		{sql: `t.name IN (SELECT task FROM (SELECT DISTINCT flag, task FROM tickq_ticks FORCE INDEX (by_flag) WHERE ` + unresolved + `) flagged)`}}
	for names := range slices.Chunk(also, chunkSize) {
		troubles = append(troubles, clause{`t.name IN (` + placeholders(len(names)) + `)`, anys(names)})
	}
	return joinClauses("OR", troubles...)
}

// ConditionFilter picks a page of tasks. Removed tasks are found only by Task.
type ConditionFilter struct {
	// Task picks one by its name, and Search those whose name contains it, in any case of A to Z.
	Task, Search string
	// After goes on from the last name of an earlier page.
	After string
	Limit int
	// Troubled picks the tasks that are broken, made far ahead, without a producer or
	// a worker, have failed or lost ticks, or are among Also.
	Troubled bool
	Also     []string
	// Recent is the length of each Condition.Recent.
	Recent int
}

// Conditions returns a page of tasks in order of name.
func (c *Census) Conditions(ctx context.Context, f ConditionFilter) ([]Condition, error) {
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
	return project(slices.Sorted(maps.Keys(page)), func(name string) Condition { return *page[name] }), nil
}

func (c *Census) pick(t *tx, f ConditionFilter) (map[string]*Condition, error) {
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
	page := map[string]*Condition{}
	for _, r := range rows {
		page[r.Name] = &Condition{TaskRecord: r.record(), NoProducer: r.NoProducer, NoWorker: r.NoWorker, Recent: []Tick{}}
	}
	return page, nil
}

// tally is a count of one task's ticks.
type tally struct {
	Task  string `db:"task"`
	Flag  string `db:"flag"`
	Count int64  `db:"n"`
}

func (t *tx) countUnresolved(page map[string]*Condition) error {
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
func (t *tx) countWaiting(page map[string]*Condition, running []Tick) error {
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

func (t *tx) addRecent(page map[string]*Condition, length int) error {
	if length == 0 {
		return nil
	}
	const newest = `SELECT id FROM tickq_ticks FORCE INDEX (one_per_due_time)
		WHERE task = ? AND state <> 'pending' ORDER BY fire_time DESC, shard DESC LIMIT ?`
	selectAll, query := selectEach[spot, string], newest
	if length == 1 { // A single value needs no temporary table.
		selectAll, query = selectUnion[spot, string], `SELECT COALESCE((`+newest+`), 0) AS id`
	}
	spots, err := selectAll(t, slices.Sorted(maps.Keys(page)), func(name string) clause { return clause{query, []any{name, length}} })
	if err != nil {
		return err
	}
	ticks, err := t.viewTicks(project(spots, func(k *spot) int64 { return k.ID }), nil)
	for _, k := range ticks {
		page[k.Task].Recent = append(page[k.Task].Recent, k)
	}
	for _, c := range page {
		slices.SortFunc(c.Recent, Filter{}.compare)
	}
	return err
}

// Totals counts over all tasks but the removed ones.
type Totals struct {
	Tasks  int64 `db:"tasks" json:"tasks"`
	Paused int64 `db:"paused" json:"paused"`
	// Troubled counts the tasks that need a person.
	Troubled int64 `db:"troubled" json:"need_a_person"`
	// Failed and Lost count the ticks that nobody has replayed or resolved.
	Failed int64 `db:"failed" json:"failed"`
	Lost   int64 `db:"lost" json:"lost"`
	// Ready counts the ticks that could start now, and wait only for a slot.
	Ready int64 `db:"ready" json:"ready"`
}

// Totals counts the tasks among also as troubled too.
func (c *Census) Totals(ctx context.Context, also []string) (Totals, error) {
	troubled, now := c.troubled(also), instantOf(c.Now)
	flagged := func(state State) string {
		return `(SELECT COALESCE(SUM(f.n), 0) FROM (
			  SELECT task, COUNT(*) AS n FROM tickq_ticks FORCE INDEX (by_flag) WHERE flag = '` + string(state) + `' GROUP BY task
			) f STRAIGHT_JOIN tickq_tasks o ON o.name = f.task AND o.origin <> 'removed') AS ` + string(state)
	}
	rows, err := selectRows[Totals](c.store.report(ctx), `SELECT COUNT(*) AS tasks, COALESCE(SUM(`+troubled.sql+`), 0) AS troubled,
		(SELECT COUNT(*) FROM tickq_revisions r STRAIGHT_JOIN tickq_tasks p ON p.name = r.task AND p.revision = r.id WHERE r.paused_until > ?) AS paused,
		(SELECT COUNT(*) FROM tickq_ready WHERE run_at <= ?) AS ready, `+flagged(Failed)+`, `+flagged(Lost)+`
		FROM tickq_tasks t WHERE t.origin <> 'removed'`, append(troubled.args, now, now)...)
	if err != nil {
		return Totals{}, fmt.Errorf("count tasks: %w", err)
	}
	return *rows[0], nil
}

// GateRecord is what stands between a task's shard and its next start.
type GateRecord struct {
	// Head is the tick that runs or is next to, or zero.
	Head int64
	// Lost is a lost tick that keeps the gate shut until ShutUntil, or zero.
	Lost      int64
	ShutUntil time.Time
	// Node is the worker name that owns the shard of an EveryNode task.
	Node string
}

// Gate returns the gate of a task's shard.
func (s *Store) Gate(ctx context.Context, task string, shard int) (GateRecord, error) {
	rows, err := selectRows[gateRow](s.report(ctx), `SELECT `+gateColumns+` FROM tickq_gates WHERE task = ? AND shard = ?`, task, shard)
	if err != nil {
		return GateRecord{}, fmt.Errorf("read the gate of task %q: %w", task, err)
	}
	if len(rows) == 0 {
		return GateRecord{}, nil
	}
	g := rows[0]
	return GateRecord{Head: g.TickID, Lost: g.LostTick, ShutUntil: g.BusyUntil.time(), Node: g.NodeName}, nil
}
