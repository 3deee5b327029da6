package main

import (
	"context"
	"database/sql"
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
	loading, err := b.storeBacklog(ctx)
	if err != nil {
		return nil, err
	}
	rowsBefore, err := b.db.counter(ctx, "Innodb_rows_read")
	if err != nil && !errors.Is(err, sql.ErrNoRows) { // MariaDB does not count them.
		return nil, err
	}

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

	out := figures{"per_second": math.Round(float64(b.n) / seconds), "seconds": round(seconds), "produced_per_second": math.Round(float64(b.n) / loading.Seconds())}
	if rows, _ := b.db.counter(ctx, "Innodb_rows_read"); rows > 0 {
		out["rows_read_per_tick"] = round(float64(rows-rowsBefore) / float64(b.n))
	}
	return out, errors.Join(b.expectDrained(ctx),
		b.db.expect(ctx, int(started.Load()), "attempts are stored", `SELECT SUM(attempt) FROM tickq_ticks WHERE `+measured))
}

func (b *bench) expectDrained(ctx context.Context) error {
	return errors.Join(
		b.db.expect(ctx, b.n, "ticks are stored as done", `SELECT COUNT(*) FROM tickq_ticks WHERE state = 'done' AND `+measured),
		b.db.expect(ctx, 0, "gates are closed", "SELECT COUNT(*) FROM tickq_gates WHERE `execute`"),
	)
}

// storeBacklog leaves n due ticks as an outage of the workers would: hourly tasks
// with catch_up: all, whose past fire times real producers have inserted. It
// returns how long that took them.
func (b *bench) storeBacklog(ctx context.Context) (time.Duration, error) {
	if b.n%b.shards != 0 {
		return 0, fmt.Errorf("the number of ticks must be a multiple of --shards: %w", errUsage)
	}
	fires := b.n / b.shards
	count := min(b.tasks, fires)
	// The next fire time is 50 minutes away, well past the end of the run.
	now := time.Now()
	if err := b.put(ctx, b.makeTasks(count, hourly(now.Add(-10*time.Minute)), store.CatchUpAll)); err != nil {
		return 0, err
	}
	// The first few tasks take the remainder.
	since, hour, firstWithout := now.Add(-time.Duration(fires/count)*time.Hour).UnixMicro(), time.Hour.Microseconds(), taskName(fires%count)
	for _, backdate := range []string{
		`UPDATE tickq_revisions SET since = ? - ? * (task < ?) WHERE task < 'bench-a'`,
		`UPDATE tickq_tasks SET produced_through = ? - ? * (name < ?) WHERE name < 'bench-a'`,
	} {
		if _, err := b.db.sql.ExecContext(ctx, backdate, since, hour, firstWithout); err != nil {
			return 0, err
		}
	}
	took, err := b.produce(ctx)
	if err != nil {
		return 0, err
	}
	return took, b.db.expect(ctx, b.n, "ticks are stored as pending", `SELECT COUNT(*) FROM tickq_ticks WHERE state = 'pending' AND `+measured)
}

func (b *bench) put(ctx context.Context, tasks []store.Task) error {
	p, err := producer.New(b.db.Store, producer.Config{})
	if err != nil {
		return err
	}
	return p.PutTask(ctx, tasks...)
}

// produce runs producers until no task needs a visit, and leaves the store cold.
func (b *bench) produce(ctx context.Context) (took time.Duration, err error) {
	if err := b.db.reopen(ctx); err != nil {
		return 0, err
	}
	start, running := time.Now(), ctx
	var stops []func()
	for i := 0; i < b.producers && err == nil; i++ {
		var stop func()
		if running, stop, err = b.start(running, nil, nil); err == nil {
			stops = append(stops, stop)
		}
	}
	if err == nil {
		err = await(running, func() (bool, error) {
			due, err := b.db.count(ctx, `SELECT EXISTS (SELECT 1 FROM tickq_tasks WHERE visit_at <= ?)`, time.Now().Add(time.Second).UnixMicro())
			return due == 0, err
		})
	}
	took = time.Since(start)
	for _, stop := range stops {
		stop()
	}
	return took, errors.Join(err, b.db.reopen(ctx))
}
