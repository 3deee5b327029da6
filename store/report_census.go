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
	// Queues that the same nodes serve share one look at those nodes' handlers. With
	// EXISTS in place of IN, the server would look again for every task.
	byNodes := groupBy(slices.Sorted(maps.Keys(queues)), func(queue string) string {
		return c.liveIDs(func(r Roles) bool { return r.Queues[queue] > 0 })
	})
	delete(byNodes, "")
	served := []clause{{sql: `FALSE`}}
	for ids, queues := range byNodes {
		served = append(served, clause{`t.queue IN (` + placeholders(len(queues)) + `)
			AND t.handler IN (SELECT h.handler FROM tickq_handlers h WHERE h.node_id IN (` + ids + `))`, anys(queues)})
	}
	anyone := joinClauses("OR", served...)
	return clause{`NOT ` + anyone.sql, anyone.args}
}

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
