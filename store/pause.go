package store

import (
	"context"
	"fmt"
	"time"
)

// Pause stops a task's scheduled ticks from starting, for the given time or, with
// zero, until Resume. Fire times that pass meanwhile become a gap and are not
// caught up. Triggers, replays and backfills still run.
func (s *Store) Pause(ctx context.Context, task string, length time.Duration) error {
	if length < 0 {
		return Errorf(ErrInvalid, "pause task %q: the length %v is negative", task, length)
	}
	return s.act(ctx, Paused, task, func(t *tx, _ *taskRow) (instant, error) {
		if length == 0 {
			return never, nil
		}
		return t.clock.add(length), nil
	})
}

// Resume ends a pause. It also restarts a task from now whose ticks were made far
// ahead, by a database clock that has since been corrected.
func (s *Store) Resume(ctx context.Context, task string) error {
	return s.act(ctx, Resumed, task, func(*tx, *taskRow) (instant, error) { return 0, nil })
}

// Remove ends a task and withdraws its unstarted ticks. Its history stays. It
// refuses while a live producer declares the task, which would bring it back.
func (s *Store) Remove(ctx context.Context, task string) error {
	return s.act(ctx, Removed, task, func(t *tx, r *taskRow) (instant, error) {
		declarers, err := t.newestDeclared([]string{r.Name}, 0)
		if err == nil && len(declarers) > 0 {
			err = Errorf(ErrConflict, "a live producer declares it: take it out of the task file or program and reload first")
		}
		return 0, err
	})
}

// act gives a task a revision that keeps its definition.
func (s *Store) act(ctx context.Context, action Action, task string, pausedUntil func(*tx, *taskRow) (instant, error)) error {
	err := s.transact(ctx, func(t *tx) error {
		r, err := t.lockTask(task)
		if err != nil {
			return err
		}
		until, err := pausedUntil(t, r)
		if err != nil {
			return err
		}
		return t.apply([]change{{r, action, *r.task(), until}})
	})
	if err != nil {
		return fmt.Errorf("%s task %.140q: %w", action, task, err)
	}
	return nil
}
