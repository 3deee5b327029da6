package store

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// AddTrigger makes a manual tick for now, one for each shard, and returns them.
// Programs call producer.Trigger, which gives prev: the task's scheduled time
// before a time. With no prev or no schedule, that is its newest fire time.
func (s *Store) AddTrigger(ctx context.Context, task string, args json.RawMessage, prev func(*Task, time.Time) time.Time) (ticks []Tick, err error) {
	if err := checkArgs(args); err != nil {
		return nil, Errorf(ErrInvalid, "trigger task %.140q: args %w", task, err)
	}
	err = s.addExtras(ctx, task, func(t *tx, r *taskRow) error {
		o := &order{task: r, fireTime: t.clock, prevFire: min(r.LastFire, t.clock), nextFire: never, cause: ByTrigger, args: args}
		if !manual(o.fireTime) {
			o.fireTime-- // Whole seconds belong to the schedule.
		}
		if prev != nil && r.task().Schedule != "" {
			o.prevFire = instantOf(prev(r.task(), o.fireTime.time()))
		} else if r.LastFire > t.clock { // A tick that was inserted ahead knows it.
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

var errNoNodes = Errorf(ErrConflict, "it runs on every node, and no live worker has its handler")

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
