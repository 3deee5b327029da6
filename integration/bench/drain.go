package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/tickq/tickq/producer"
	"github.com/tickq/tickq/store"
	"github.com/tickq/tickq/worker"
)

// drain times a node from its start until n stored ticks, all due, are committed as done.
func (b *bench) drain(ctx context.Context) (figures, error) {
	if b.n%b.shards != 0 {
		return nil, fmt.Errorf("N must be a multiple of --shards: %w", errUsage)
	}
	loading := time.Now()
	if err := b.storeBacklog(ctx); err != nil {
		return nil, err
	}
	loaded := time.Since(loading)

	var started, done atomic.Int64
	all := make(chan struct{})
	stopProfile, err := b.startProfile()
	if err != nil {
		return nil, err
	}
	start := time.Now()
	running, stop, err := b.start(ctx, nil, &hooks{
		started: func(worker.Tick) { started.Add(1) },
		stored: func(r worker.Report) {
			if r.State == store.Done && done.Add(1) == int64(b.n) {
				close(all)
			}
		},
	})
	if err != nil {
		return nil, err
	}
	defer stop()
	select {
	case <-all:
	case <-running.Done():
		return nil, context.Cause(running)
	}
	seconds := time.Since(start).Seconds()
	stopProfile()
	stop()

	return figures{"per_second": math.Round(float64(b.n) / seconds), "seconds": round(seconds), "load_seconds": round(loaded.Seconds())},
		errors.Join(
			b.db.expect(ctx, b.n, "ticks are stored as done", `SELECT COUNT(*) FROM tickq_ticks WHERE state = 'done'`),
			b.db.expect(ctx, int(started.Load()), "attempts are stored", `SELECT SUM(attempt) FROM tickq_ticks`),
			b.db.expect(ctx, 0, "gates are closed", "SELECT COUNT(*) FROM tickq_gates WHERE `execute`"),
		)
}

// storeBacklog leaves n due ticks as an outage of the workers would: hourly tasks
// with catch_up: all, whose past fire times a real producer has inserted.
func (b *bench) storeBacklog(ctx context.Context) error {
	now, err := b.db.Now(ctx)
	if err != nil {
		return err
	}
	fires := b.n / b.shards
	count := min(b.tasks, fires)
	p, err := producer.New(b.db.Store, producer.Config{})
	if err != nil {
		return err
	}
	// The next fire time is 50 minutes away, well past the end of the run.
	if err := p.PutTask(ctx, b.makeTasks(count, hourly(now.Add(-10*time.Minute)), store.CatchUpAll)...); err != nil {
		return err
	}
	// The first few tasks take the remainder.
	since, hour, firstWithout := now.Add(-time.Duration(fires/count)*time.Hour).UnixMicro(), time.Hour.Microseconds(), taskName(fires%count)
	for _, backdate := range []string{
		`UPDATE tickq_revisions SET since = ? - ? * (task < ?)`,
		`UPDATE tickq_tasks SET produced_through = ? - ? * (name < ?)`,
	} {
		if _, err := b.db.sql.ExecContext(ctx, backdate, since, hour, firstWithout); err != nil {
			return err
		}
	}

	running, stop, err := b.start(ctx, nil, nil)
	if err != nil {
		return err
	}
	defer stop()
	err = await(running, func() (bool, error) {
		waiting, err := b.db.count(ctx, `SELECT COUNT(*) FROM tickq_tasks WHERE produced_through < ?`, now.UnixMicro())
		return waiting == 0, err
	})
	if stop(); err != nil {
		return err
	}
	if err := b.db.reopen(ctx); err != nil { // The timed node starts cold.
		return err
	}
	return b.db.expect(ctx, b.n, "ticks are stored as pending", `SELECT COUNT(*) FROM tickq_ticks WHERE state = 'pending'`)
}
