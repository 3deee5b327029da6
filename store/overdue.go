package store

import (
	"context"
	"fmt"
	"slices"
)

// OverdueScan does for overdue ticks what a claim would have done if a worker had come
// for them: it ends those that are stale, removed, or tied to a node that is gone.
type OverdueScan struct {
	store *Store
	// after is where the last pass stopped.
	after entry
}

// OverdueScan returns a new OverdueScan.
func (s *Store) OverdueScan() *OverdueScan { return &OverdueScan{store: s} }

// Pass looks at a bounded number of entries, and goes on from there the next time. Call it only
// after a lease of contact with the database, when silence means something.
func (d *OverdueScan) Pass(ctx context.Context) error {
	t := d.store.glance(ctx)
	overdue, err := selectRows[entry](t, `SELECT `+entryColumns+` FROM tickq_ready
		WHERE run_at < `+t.nowSQL()+` - ? AND (queue, lane, run_at, tick_id) > (?, ?, ?, ?)
		ORDER BY queue, lane, run_at, tick_id LIMIT ?`,
		DefaultLease.Microseconds(), d.after.Queue, int(d.after.Lane), d.after.RunAt, d.after.TickID, chunkSize)
	if d.after = (entry{}); len(overdue) == chunkSize {
		d.after = *overdue[chunkSize-1]
	}
	if err == nil && len(overdue) > 0 {
		err = d.store.transact(ctx, func(t *tx) error { return t.endOverdue(overdue) })
	}
	if err != nil {
		return fmt.Errorf("end overdue ticks: %w", err)
	}
	return nil
}

func (t *tx) endOverdue(entries []*entry) error {
	entries, err := t.lockEntries(entries, skipLocked)
	if err != nil {
		return err
	}
	if err := t.readClock(); err != nil {
		return err
	}
	candidates, err := t.loadCandidates(entries)
	if err != nil {
		return err
	}
	for _, c := range filter(candidates, func(c *candidate) bool { return c.gate.task().EveryNode && c.gate.NodeName != "" }) {
		workers, err := t.workersFor(c.gate.task())
		if err != nil {
			return err
		}
		c.gone = !slices.ContainsFunc(workers, func(n *nodeRow) bool { return n.Name == c.gate.NodeName })
	}
	if _, err := t.dismiss(candidates); err != nil {
		return err
	}
	return t.flush()
}
