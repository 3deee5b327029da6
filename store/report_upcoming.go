package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// Coming is a task's next fire time.
type Coming struct {
	Task     string    `json:"task"`
	FireTime time.Time `json:"fire_time"`
}

// Upcoming lists the tasks that fire next, soonest first and each once.
func (s *Store) Upcoming(ctx context.Context, limit int) ([]Coming, error) {
	type row struct {
		Task     string  `db:"task"`
		FireTime instant `db:"fire_time"`
	}
	t := s.report(ctx)
	if err := t.readClock(); err != nil {
		return nil, fmt.Errorf("list coming fire times: %w", err)
	}
	const ticksPerTask = 10 // An every-second task has several ahead.
	rows, err := selectEach[row](t, []clause{
		{`SELECT task, fire_time FROM tickq_ticks FORCE INDEX (by_fire_time) WHERE fire_time > ? AND shard = 0 AND state = 'pending'
			ORDER BY fire_time LIMIT ?`, []any{t.clock, max(limit, 0) * ticksPerTask}},
		{`SELECT t.name AS task, t.next_fire AS fire_time FROM tickq_tasks t FORCE INDEX (by_visit) STRAIGHT_JOIN tickq_revisions r ON r.id = t.revision
			WHERE t.visit_at > ? AND t.visit_at < ? AND t.next_fire > ? AND t.next_fire > r.paused_until AND t.origin <> 'removed'
			ORDER BY t.visit_at LIMIT ?`, []any{t.liveSince(), never, t.clock, max(limit, 0)}},
	}, func(c clause) clause { return c })
	if err != nil {
		return nil, fmt.Errorf("list coming fire times: %w", err)
	}
	slices.SortFunc(rows, func(a, b *row) int { return cmp.Or(cmp.Compare(a.FireTime, b.FireTime), cmp.Compare(a.Task, b.Task)) })
	coming, seen := []Coming{}, map[string]bool{}
	for _, r := range rows {
		if !seen[r.Task] && len(coming) < limit {
			seen[r.Task], coming = true, append(coming, Coming{r.Task, r.FireTime.time()})
		}
	}
	return coming, nil
}
