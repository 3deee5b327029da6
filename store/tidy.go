package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// forgetAfter is how long a silent node stays on record.
const forgetAfter = time.Hour

// Tidier does for overdue ticks what a claim would have done if a worker had come
// for them: it ends those that are stale, removed, or tied to a node that is gone.
type Tidier struct {
	store *Store
	// after is where the last pass stopped.
	after entry
}

// Tidier returns a new Tidier.
func (s *Store) Tidier() *Tidier { return &Tidier{store: s} }

// Tidy makes one bounded pass, and goes on from there the next time. Call it only
// after a lease of contact with the database, when silence means something.
func (d *Tidier) Tidy(ctx context.Context) error {
	t := d.store.glance(ctx)
	overdue, err := selectRows[entry](t, `SELECT `+entryColumns+` FROM tickq_ready
		WHERE run_at < `+t.nowSQL()+` - ? AND (queue, lane, run_at, tick_id) > (?, ?, ?, ?)
		ORDER BY queue, lane, run_at, tick_id LIMIT ?`,
		DefaultLease.Microseconds(), d.after.Queue, int(d.after.Lane), d.after.RunAt, d.after.TickID, chunkSize)
	if d.after = (entry{}); len(overdue) == chunkSize {
		d.after = *overdue[chunkSize-1]
	}
	if err == nil && len(overdue) > 0 {
		err = d.store.transact(ctx, func(t *tx) error { return t.tidy(overdue) })
	}
	if err != nil {
		return fmt.Errorf("end overdue ticks: %w", err)
	}
	return nil
}

func (t *tx) tidy(entries []*entry) error {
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

// ForgetSilentNodes removes the nodes that have been silent for an hour and hold no ticks.
func (s *Store) ForgetSilentNodes(ctx context.Context) error {
	const silent = `SELECT id FROM tickq_nodes n WHERE NOT EXISTS (SELECT 1 FROM tickq_claims c WHERE c.node_id = n.id) AND beat_at < `
	t := s.glance(ctx)
	ids, err := selectColumn[int64](t, silent+t.nowSQL()+` - ?`, forgetAfter.Microseconds())
	for i := 0; i < len(ids) && err == nil; i++ {
		err = s.transact(ctx, func(t *tx) error {
			id, err := selectValue[int64](t, silent+t.nowSQL()+` - ? AND id = ? FOR UPDATE`, forgetAfter.Microseconds(), ids[i])
			if err != nil || id == 0 {
				return err
			}
			return t.forget(id)
		})
	}
	if err != nil {
		return fmt.Errorf("forget silent nodes: %w", err)
	}
	return nil
}

// FoldOldCues turns into gaps all but the newest cues of followers that no producer
// declares, which would otherwise pile up. Under CatchUpAll every one must stay.
func (s *Store) FoldOldCues(ctx context.Context) error {
	const kept, most = MaxShards, 20_000
	names, err := selectColumn[string](s.glance(ctx), `SELECT task FROM tickq_cues GROUP BY task HAVING COUNT(*) > ?`, kept)
	for i := 0; i < len(names) && err == nil; i++ {
		err = s.transact(ctx, func(t *tx) error {
			r, err := t.lockTask(names[i])
			if errors.Is(err, ErrNotFound) {
				return nil // Any producer consumes the cues of a removed task.
			} else if err != nil {
				return err
			}
			declarers, err := t.newestDeclared(names[i:i+1], 0)
			if err != nil || len(declarers) > 0 || r.Origin != declared || r.task().CatchUp == CatchUpAll {
				return err
			}
			cues, err := selectRows[cue](t, `SELECT id, task, tick_id FROM tickq_cues WHERE task = ? ORDER BY id LIMIT ?`, r.Name, most)
			if err != nil {
				return err
			}
			return t.follow([]*taskRow{r}, cues[:max(len(cues)-kept, 0)], GapStale, &Produced{})
		})
	}
	if err != nil {
		return fmt.Errorf("fold old cues: %w", err)
	}
	return nil
}
