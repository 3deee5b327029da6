package store

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Trigger makes a manual tick for now, one for each shard, and returns them. With
// no args they get the task's own.
func (s *Store) Trigger(ctx context.Context, task string, args json.RawMessage) (ticks []Tick, err error) {
	if err := checkArgs(args); err != nil {
		return nil, Errorf(ErrInvalid, "trigger task %.140q: args %w", task, err)
	}
	err = s.addExtras(ctx, task, func(t *tx, r *taskRow) error {
		o := &order{task: r, fireTime: t.clock, prevFire: min(r.LastFire, t.clock), nextFire: never, cause: ByTrigger, args: args}
		if !manual(o.fireTime) {
			o.fireTime-- // Whole seconds belong to the schedule.
		}
		// The scheduled time before now. Ticks that were inserted ahead know it.
		if r.LastFire > t.clock {
			o.prevFire, err = selectValue[instant](t, `SELECT prev_fire FROM tickq_ticks
				WHERE task = ? AND fire_time > ? ORDER BY fire_time LIMIT 1`, task, t.clock)
			if err != nil {
				return err
			}
		}
		if ticks, err = t.insertExtras([]*order{o}, Triggered); err != nil {
			return err
		}
		switch o.refusal {
		case GapOncePer:
			return Errorf(ErrConflict, "this %s already has its tick, and the task runs once per %[1]s: replay that tick instead", r.task().OncePer)
		case GapNoWorker:
			return errNoNodes
		}
		return t.flush()
	})
	if err != nil {
		return nil, fmt.Errorf("trigger task %.140q: %w", task, err)
	}
	return ticks, nil
}

// AddBackfill runs those of the past fire times that never ran, in one transaction,
// and returns their ticks: new ones, and replays of those that were skipped before
// they started. It leaves the schedule's own position alone, and passes over a fire
// time that a producer has yet to reach, or whose period has a tick under once_per.
// Pruned time is refused without force, since a tick may have run there. A dry run
// returns new ticks with no IDs.
func (s *Store) AddBackfill(ctx context.Context, task string, fires []Fire, force, dryRun bool) (ticks []Tick, err error) {
	err = s.addExtras(ctx, task, func(t *tx, r *taskRow) error {
		existing, err := selectIn[tick](t, `SELECT id, fire_time, state, attempt FROM tickq_ticks WHERE task = ? AND fire_time IN (?)`,
			project(fires, func(f Fire) int64 { return int64(instantOf(f.Time)) }), task)
		if err != nil {
			return err
		}
		orders, err := t.backfillOrders(r, fires, existing, force)
		if err != nil {
			return err
		}
		if ticks, err = t.replayUnstarted(r, existing); err != nil {
			return err
		}
		var added []Tick
		if dryRun {
			added, err = t.previewExtras(orders)
		} else {
			added, err = t.insertExtras(orders, Backfilled)
		}
		if err != nil {
			return err
		}
		if slices.ContainsFunc(orders, func(o *order) bool { return o.refusal == GapNoWorker }) {
			return errNoNodes
		}
		if ticks = append(ticks, added...); dryRun {
			return nil
		}
		return t.flush()
	})
	if err != nil {
		return nil, fmt.Errorf("backfill task %.140q: %w", task, err)
	}
	slices.SortStableFunc(ticks, Filter{OldestFirst: true}.compare)
	return ticks, nil
}

var errNoNodes = Errorf(ErrConflict, "it runs on every node, and no live worker has its handler")

func (t *tx) backfillOrders(r *taskRow, fires []Fire, existing []*tick, force bool) (orders []*order, err error) {
	exists := indexBy(existing, func(k *tick) instant { return k.FireTime })
	for _, f := range fires {
		switch at := instantOf(f.Time); {
		case exists[at] != nil || at > t.clock || at > r.ProducedThrough && r.Follows == "":
		case at <= r.PrunedThrough && !force:
			return nil, Errorf(ErrConflict, "history up to %v was pruned, so %v may have run already: force the backfill if you know that it did not", r.PrunedThrough, at)
		default:
			orders = append(orders, &order{task: r, fireTime: at, prevFire: instantOf(f.Prev), nextFire: orNever(f.Next), cause: ByBackfill})
		}
	}
	return orders, nil
}

// replayUnstarted puts back in line those of a locked task's ticks that were skipped before they started.
func (t *tx) replayUnstarted(r *taskRow, ticks []*tick) (replayed []Tick, err error) {
	skipped, err := t.loadTicks(project(filter(ticks, func(k *tick) bool { return k.State == Skipped && k.Attempt == 0 }), tickID), waitForRow)
	gates := indexBy(r.gates, gateID)
	for _, id := range slices.Sorted(maps.Keys(skipped)) {
		s := &subject{gate: gates[skipped[id].GateID], tick: skipped[id]}
		t.replay(s, false)
		replayed = append(replayed, s.public())
	}
	return replayed, err
}

func (t *tx) previewExtras(orders []*order) (ticks []Tick, err error) {
	err = t.screen(orders)
	for _, o := range filter(orders, func(o *order) bool { return o.refusal == "" }) {
		k := tick{FireTime: o.fireTime, NextFire: o.nextFire, Shards: max(o.task.task().shards(), len(o.nodes)), Cause: o.cause, State: Pending}
		for shard := range k.Shards {
			ticks = append(ticks, k.public(o.task.Name, shard))
		}
	}
	return ticks, err
}

// ReplayListed is Replay for ticks from a list. It passes over those that cannot be
// replayed, and those that have changed since, so two people who replay the same
// list run each tick once.
func (s *Store) ReplayListed(ctx context.Context, listed []Tick, force, dryRun bool) (replayed []ReplayedTick, err error) {
	err = s.transact(ctx, func(t *tx) error {
		replayed = nil
		subjects, err := t.lockSubjects(project(listed, func(k Tick) int64 { return k.ID }))
		if err != nil {
			return err
		}
		for _, k := range listed {
			if s := subjects[k.ID]; s.checkReplay(k.ID, force) == nil && s.tick.State == k.State && s.tick.Attempt == k.Attempt {
				replayed = append(replayed, t.replay(s, force))
			}
		}
		if dryRun {
			return nil
		}
		return t.flush()
	})
	if err != nil {
		return nil, fmt.Errorf("replay: %w", err)
	}
	return replayed, nil
}

// addExtras runs work with a task and its gates locked.
func (s *Store) addExtras(ctx context.Context, task string, work func(*tx, *taskRow) error) error {
	return s.transact(ctx, func(t *tx) error {
		r, err := t.lockTask(task)
		if err != nil {
			return err
		}
		if _, _, err := t.lockGates([]*taskRow{r}, waitForRow); err != nil {
			return err
		}
		if err := t.readClock(); err != nil {
			return err
		}
		return work(t, r)
	})
}

func (t *tx) insertExtras(orders []*order, action Action) (ticks []Tick, err error) {
	if err := t.screen(orders); err != nil {
		return nil, err
	}
	if err := t.insert(orders); err != nil {
		return nil, err
	}
	for _, o := range orders {
		gates := indexBy(o.task.gates, gateID)
		for _, k := range o.ticks {
			t.note(action, o.task.Name, k, "")
			ticks = append(ticks, k.public(o.task.Name, gates[k.GateID].Shard))
		}
	}
	return ticks, nil
}
