package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

const (
	// ticksPerPrune is about the most that one transaction deletes. It holds its tasks' rows meanwhile.
	ticksPerPrune = 500
	mostMisses    = 20
)

// pruneTicks takes each sweep to its end, a page at a time.
func (p *pruner) pruneTicks(ctx context.Context, sweeps []*sweep) error {
	for {
		open := filter(sweeps, func(s *sweep) bool { return s.page > 0 && s.misses < mostMisses })
		if len(open) == 0 {
			return nil
		}
		size, budget := 0, ticksPerPrune
		for ; size < len(open) && budget > 0; size++ {
			budget -= open[size].page
		}
		var pages map[*sweep]*page
		err := p.transact(ctx, func(t *tx) (err error) {
			pages, err = t.prunePages(open[:size], p.now)
			return err
		})
		if err != nil {
			return err
		}
		for _, s := range open[:size] {
			p.Ticks += s.turn(pages[s])
		}
		if len(pages) == 0 {
			time.Sleep(gateRetry)
		}
	}
}

// page is the ticks of some whole fire times of one task, and how many of them were deleted.
type page struct {
	ticks   []*listedTick
	deleted int
	last    bool
}

// turn moves the sweep past a page, or notes that there was none to be had.
func (s *sweep) turn(p *page) (deleted int) {
	if p == nil {
		s.misses++
		return 0
	}
	if s.misses, s.spared = 0, s.spared+len(p.ticks)-p.deleted; p.last {
		s.page = 0
	} else {
		s.cursor, s.page = p.ticks[len(p.ticks)-1].FireTime, min(4*s.page, ticksPerPrune)
	}
	return p.deleted
}

// prunePages deletes what may go of each sweep's next page. The task's row keeps
// out new ticks, and the ticks' own rows a replay.
func (t *tx) prunePages(sweeps []*sweep, now instant) (map[*sweep]*page, error) {
	sweeps, err := t.lockSweeps(sweeps, skipLocked)
	if err != nil {
		return nil, err
	}
	pages, err := t.readPages(sweeps)
	if err != nil {
		return nil, err
	}
	var candidates []int64
	for s, p := range pages {
		for _, k := range filter(p.ticks, func(k *listedTick) bool { return s.expired(&k.tick, now) }) {
			candidates = append(candidates, k.ID)
		}
	}
	locked, err := t.lockUnneeded(sweeps, candidates)
	if err != nil {
		return nil, err
	}

	var ids []int64
	for s, p := range pages {
		for fire, shards := range groupBy(p.ticks, func(k *listedTick) instant { return k.FireTime }) {
			if !slices.ContainsFunc(shards, func(k *listedTick) bool { return locked[k.ID] == nil || !s.expired(locked[k.ID], now) }) {
				ids = append(ids, project(shards, func(k *listedTick) int64 { return k.ID })...)
				p.deleted += len(shards)
				s.PrunedThrough = max(s.PrunedThrough, s.covers(fire))
			}
		}
	}
	if err := t.savePrunedThrough(filter(sweeps, func(s *sweep) bool { return pages[s].deleted > 0 })); err != nil {
		return nil, err
	}
	return pages, t.deleteTicks(ids)
}

func (t *tx) readPages(sweeps []*sweep) (map[*sweep]*page, error) {
	const between = ` FROM tickq_ticks FORCE INDEX (one_per_due_time) WHERE task = ? AND fire_time > ? AND fire_time < ? `
	lastFires, err := selectMarks(t, `SELECT task, fire_time AS at`+between+`ORDER BY fire_time LIMIT 1 OFFSET ?`,
		sweeps, func(s *sweep) []any { return []any{s.Name, s.cursor, s.end, s.page - 1} })
	if err != nil {
		return nil, err
	}
	ticks, err := selectPer[listedTick](t, `SELECT task, `+agingColumns+between, sweeps, func(s *sweep) []any {
		if last := lastFires[s.Name]; last != 0 {
			return []any{s.Name, s.cursor, last + 1}
		}
		return []any{s.Name, s.cursor, s.end}
	})
	slices.SortFunc(ticks, func(a, b *listedTick) int { return cmp.Compare(a.FireTime, b.FireTime) })
	byTask, pages := groupBy(ticks, func(k *listedTick) string { return k.Task }), map[*sweep]*page{}
	for _, s := range sweeps {
		pages[s] = &page{ticks: byTask[s.Name], last: lastFires[s.Name] == 0}
	}
	return pages, err
}

// agingColumns are what expired needs. A tick that a person has resolved reads as done.
const agingColumns = `id, fire_time, finished_at, CASE WHEN flag = 'resolved' THEN 'done' ELSE state END AS state`

// expired goes by when the tick ended, so one that was replayed lately stays.
func (s *sweep) expired(k *tick, now instant) bool {
	if k.State == Failed || k.State == Lost {
		return k.FinishedAt < min(s.cutoff, now.add(-keepUnresolved))
	}
	return k.State != Pending && k.FinishedAt < s.cutoff
}

// covers is how far history is incomplete without the ticks of a fire time.
func (s *sweep) covers(fire instant) instant {
	if s.task().OncePer != "" {
		_, end := s.periodOf(fire)
		return min(end, s.end) - 1
	}
	if manual(fire) {
		return 0 // No schedule would make it again.
	}
	return fire
}

// lockUnneeded locks the ticks, and leaves out those that a claim, a gate or a cue still refers to.
func (t *tx) lockUnneeded(sweeps []*sweep, ids []int64) (map[int64]*tick, error) {
	ticks, err := selectIn[tick](t, `SELECT `+agingColumns+` FROM tickq_ticks FORCE INDEX (PRIMARY) WHERE id IN (?)`+string(skipLocked), ids)
	if err != nil || len(ticks) == 0 {
		return nil, err
	}
	holds, err := t.allHolds() // Before the cues, which take their place.
	if err != nil {
		return nil, err
	}
	cued, err := selectColumnIn[int64](t, `SELECT tick_id FROM tickq_cues WHERE tick_id IN (?)`, ids)
	if err != nil {
		return nil, err
	}
	lost, err := selectColumnIn[int64](t, `SELECT lost_tick FROM tickq_gates FORCE INDEX (one_per_shard) WHERE lost_tick <> 0 AND task IN (?)`,
		project(sweeps, sweepName))
	byID := indexBy(filter(ticks, func(k *tick) bool { return holds[k.ID] == nil }), tickID)
	for _, id := range append(cued, lost...) {
		delete(byID, id)
	}
	return byID, err
}

func (t *tx) savePrunedThrough(sweeps []*sweep) error {
	return insertRows(t, `INSERT INTO tickq_tasks (name, pruned_through) VALUES (?) ON DUPLICATE KEY UPDATE pruned_through = VALUES(pruned_through)`,
		sweeps, func(s *sweep) []any { return []any{s.Name, s.PrunedThrough} })
}

// deleteTicks deletes locked ticks with their attempts and events.
func (t *tx) deleteTicks(ids []int64) error {
	attempts, err := selectIn[attempt](t, `SELECT tick_id, attempt FROM tickq_attempts WHERE tick_id IN (?)`, ids)
	if err != nil {
		return err
	}
	keys := project(attempts, func(a *attempt) string { return fmt.Sprintf("[%d,%d]", a.TickID, a.Number) })
	if err := t.deleteByKey("tickq_attempts", []string{"tick_id", "attempt"}, keys, "TRUE"); err != nil {
		return err
	}
	events, err := selectColumnIn[int64](t, `SELECT id FROM tickq_events WHERE tick_id IN (?)`, ids)
	if err != nil {
		return err
	}
	if err := t.deleteIDs("tickq_events", events); err != nil {
		return err
	}
	return t.deleteIDs("tickq_ticks", ids)
}
