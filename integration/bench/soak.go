package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/tickq/tickq/store"
	"github.com/tickq/tickq/worker"
)

// soak runs every-second tasks that keep a minute of history, for n seconds, and
// prints a sample each minute. Whatever leaks shows as a rising column.
func (b *bench) soak(ctx context.Context) (sample figures, err error) {
	tasks := b.makeTasks(b.tasks, "* * * * * *", store.CatchUpLatest)
	for i := range tasks {
		tasks[i].Keep = time.Minute
	}
	var mu sync.Mutex
	var late []float64
	running, stop, err := b.start(ctx, tasks, &hooks{started: func(t worker.Tick) {
		mu.Lock()
		defer mu.Unlock()
		late = append(late, time.Since(t.FireTime).Seconds()*1000)
	}})
	if err != nil {
		return nil, err
	}
	defer stop()

	for elapsed := 0; elapsed < b.n; {
		span := min(60, b.n-elapsed)
		select {
		case <-time.After(time.Duration(span) * time.Second):
		case <-running.Done():
			return nil, context.Cause(running)
		}
		elapsed += span
		mu.Lock()
		recent := late
		late = nil
		mu.Unlock()

		sample = percentiles(recent)
		sample["seconds"], sample["ticks"], sample["goroutines"] = elapsed, len(recent), runtime.NumGoroutine()
		var errs [4]error
		sample["rss_mb"], errs[0] = processMegabytes("VmRSS")
		sample["connections"], errs[1] = b.db.counter(ctx, "Threads_connected")
		sample["rows"], errs[2] = b.db.count(ctx, `SELECT COUNT(*) FROM tickq_ticks`)
		errs[3] = json.NewEncoder(os.Stderr).Encode(sample)
		if err := errors.Join(errs[:]...); err != nil {
			return nil, err
		}
	}
	return sample, nil
}
