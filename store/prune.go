package store

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

const (
	// keptTicks is how many of a task's newest ticks stay, whatever their age, unless it has a Keep.
	keptTicks = 400
	// keepUnresolved is the least that a failed or lost tick stays until a person has dealt with it.
	keepUnresolved = 90 * 24 * time.Hour

	pruneInterval = 10 * time.Second
	// firstPrune is when a new task is first swept, unless it has a Keep.
	firstPrune = 24 * time.Hour
	// pruneStint is how long a node goes on taking up more tasks before it looks at the clock again.
	pruneStint = time.Minute
	// idleTurn is how often the turn is taken with nothing to prune, so that a long
	// time since the last one can only be an outage or a jump of the clock.
	idleTurn = 2 * time.Minute
	// clockHold is how long nothing is pruned after either of those.
	clockHold = time.Hour
	// wildClock is a difference from the database's clock that no drift explains.
	wildClock     = time.Hour
	tasksPerSweep = 200
)

// Pruned is what one pass deleted.
type Pruned struct {
	// Tasks counts the removed tasks of which nothing is left.
	Ticks, Tasks int
	// Held says why PruneInTurn did not trust the clock, if it did not.
	Held string
}

// pruneWorkSQL is true when the chore c is worth taking.
func pruneWorkSQL(now string) string {
	return `ABS(c.due_at - ` + now + `) > ` + literal(idleTurn.Microseconds()) + `
		OR c.paced_until <= ` + now + ` AND (SELECT MIN(prune_at) FROM tickq_tasks) <= ` + now
}

// PruneInTurn is Prune as nodes do it: for the tasks whose time has come, with
// pauses for other work, and not while the database's clock is in doubt.
func (s *Store) PruneInTurn(ctx context.Context) (Pruned, error) {
	p := &pruner{store: s, gently: true}
	err := s.takeTurn(ctx, pruneChore, func(t *tx, c *chore) error {
		p.now, p.Held = 0, ""
		if skew := t.clock.sub(instantOf(t.asked)).Abs(); skew > wildClock {
			p.Held = fmt.Sprintf("the database's clock and this machine's are %v apart", skew.Round(time.Minute))
			return nil
		}
		if lapse := t.clock.sub(c.DueAt).Abs(); c.DueAt != 0 && lapse > longestWait {
			p.Held = fmt.Sprintf("the clock has moved by %v since a node last looked; pruning goes on in %v", lapse.Round(time.Minute), clockHold)
			c.PacedUntil = t.clock.add(clockHold)
		}
		if c.DueAt = t.clock.add(pruneInterval); c.PacedUntil <= t.clock {
			p.now = t.clock
		}
		return nil
	})
	if err == nil && p.now != 0 {
		err = p.pruneDue(ctx)
	}
	return p.result(err)
}

// Prune deletes all the history that is past its task's Keep, now and as fast as
// it can. Nodes prune by themselves; this is for tests and benchmarks.
func (s *Store) Prune(ctx context.Context) (Pruned, error) {
	t, p := s.report(ctx), &pruner{store: s}
	err := t.readClock()
	p.now = t.clock
	for after := ""; err == nil; {
		var names []string
		if names, err = selectColumn[string](t, `SELECT name FROM tickq_tasks WHERE name > ? ORDER BY name LIMIT ?`, after, tasksPerSweep); len(names) == 0 {
			break
		}
		after, err = names[len(names)-1], p.sweep(ctx, names)
	}
	if err == nil {
		err = p.pruneAlerts(ctx)
	}
	return p.result(err)
}

// pruner is one pass. It reads the clock once, so a jump on the way does no harm.
type pruner struct {
	Pruned
	store  *Store
	now    instant
	gently bool
}

func (p *pruner) result(err error) (Pruned, error) {
	if err != nil {
		err = fmt.Errorf("prune history: %w", err)
	}
	return p.Pruned, err
}

func (p *pruner) pruneDue(ctx context.Context) error {
	if err := p.pruneAlerts(ctx); err != nil {
		return err
	}
	for start := time.Now(); time.Since(start) < pruneStint; {
		var names []string
		err := p.transact(ctx, func(t *tx) (err error) {
			names, err = selectColumn[string](t, `SELECT name FROM tickq_tasks FORCE INDEX (by_prune)
				WHERE prune_at <= ? ORDER BY prune_at LIMIT ?`+string(skipLocked), p.now, tasksPerSweep)
			if err != nil {
				return err
			}
			return t.pruneAt(names, p.now.add(longestWait)) // Peers leave them alone, unless this node dies.
		})
		if err != nil || len(names) == 0 {
			return err
		}
		if err := p.sweep(ctx, names); err != nil {
			return err
		}
	}
	return nil
}

func (p *pruner) pruneAlerts(ctx context.Context) (err error) {
	for _, channel := range []Channel{ToLog, ToCallback} {
		for more := true; more && err == nil; {
			err = p.transact(ctx, func(t *tx) (err error) {
				more, err = t.pruneAlerts(channel, p.now)
				return err
			})
		}
	}
	return err
}

// transact gently rests for as long as it worked, so that whoever skipped its rows gets them.
func (p *pruner) transact(ctx context.Context, work func(*tx) error) error {
	start := time.Now()
	err := p.store.transact(ctx, work)
	if p.gently {
		select {
		case <-ctx.Done():
		case <-time.After(time.Since(start)):
		}
	}
	return err
}

// pruneAt sets when locked tasks are next swept.
func (t *tx) pruneAt(names []string, at instant) error {
	return execIn(t, `UPDATE tickq_tasks FORCE INDEX (PRIMARY) SET prune_at = ? WHERE name IN (?)`, names, at)
}

// pruneSooner has the next pass look at tasks whose Keep changes, or that had ended.
func (t *tx) pruneSooner(changes []change) error {
	changes = filter(changes, func(c change) bool {
		return c.task.Keep != c.row.task().Keep || c.row.RevisionID != 0 && c.row.endedAt() != never
	})
	return t.pruneAt(project(changes, func(c change) string { return c.row.Name }), 0)
}

// keep is how long the task's ended ticks stay. Its DoneWithin must get to see them.
func (t *Task) keep() time.Duration {
	if t.DoneWithin > 0 {
		return max(cmp.Or(t.Keep, DefaultKeep), t.DoneWithin+longestWait)
	}
	return cmp.Or(t.Keep, DefaultKeep)
}
