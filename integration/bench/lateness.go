package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tickq/tickq/store"
	"github.com/tickq/tickq/worker"
)

// burst lets n tasks fall due at one instant.
func (b *bench) burst(ctx context.Context) (figures, error) {
	first := b.firstFireTime()
	return b.lateness(ctx, hourly(first), first, first, 25*time.Second+time.Duration(b.n)*time.Millisecond/10)
}

// steady lets n tasks fire on every second for 20 seconds.
func (b *bench) steady(ctx context.Context) (figures, error) {
	first := b.firstFireTime()
	return b.lateness(ctx, "* * * * * *", first, first.Add(19*time.Second), 5*time.Second)
}

// firstFireTime leaves the node time to declare its tasks.
func (b *bench) firstFireTime() time.Time {
	return time.Now().Add(4*time.Second + time.Duration(b.n)*time.Millisecond/5).Truncate(time.Second)
}

// lateness measures from fire time to handler start, for the whole seconds from first to last.
func (b *bench) lateness(ctx context.Context, schedule string, first, last time.Time, grace time.Duration) (figures, error) {
	var (
		want       = b.n * b.shards * int(1+last.Sub(first)/time.Second)
		mu         sync.Mutex
		seen       = make(map[string]bool, want)
		late       []float64
		duplicates int
		all        = make(chan struct{})
	)
	declared, putting, err := b.provide(ctx, b.makeTasks(b.n, schedule, store.CatchUpLatest))
	if err != nil {
		return nil, err
	}
	running, stop, err := b.start(ctx, declared, &hooks{started: func(t worker.Tick) {
		ms := time.Since(t.FireTime).Seconds() * 1000
		mu.Lock()
		defer mu.Unlock()
		switch {
		case t.FireTime.Before(first) || t.FireTime.After(last) || t.Attempt > 1 && b.handler == "retry":
		case seen[t.Key]:
			duplicates++
		default:
			seen[t.Key] = true
			if late = append(late, ms); len(late) == want {
				close(all)
			}
		}
	}})
	if err != nil {
		return nil, err
	}
	defer stop()
	time.Sleep(time.Until(first) - 200*time.Millisecond)
	stopProfile, err := b.startProfile()
	if err != nil {
		return nil, err
	}
	select {
	case <-all:
	case <-time.After(time.Until(last.Add(grace))):
	case <-running.Done():
		return nil, context.Cause(running)
	}
	stopProfile()
	time.Sleep(500 * time.Millisecond) // Room for a duplicate to show.
	stop()

	out := percentiles(late)
	if out["missed"], out["duplicates"] = want-len(late), duplicates; b.stored {
		out["put_seconds"] = round(putting.Seconds())
		if out["peak_rss_mb"], err = processMegabytes("VmHWM"); err != nil {
			return nil, err
		}
	}
	return out, b.db.expect(ctx, len(late), "ticks are stored as done",
		`SELECT COUNT(*) FROM tickq_ticks WHERE state = 'done' AND fire_time BETWEEN ? AND ? AND `+measured, first.UnixMicro(), last.UnixMicro())
}

// provide returns the tasks for the node to declare, or else stores them.
func (b *bench) provide(ctx context.Context, tasks []store.Task) (declared []store.Task, took time.Duration, err error) {
	if !b.stored {
		return tasks, 0, nil
	}
	for i := range tasks {
		tasks[i].Zone, tasks[i].Args = zones[i%len(zones)], fmt.Appendf(nil, `{"customer":%d}`, i)
	}
	start := time.Now()
	err = b.put(ctx, tasks)
	return nil, time.Since(start), err
}

// percentiles are nearest-rank.
func percentiles(milliseconds []float64) figures {
	slices.Sort(milliseconds)
	out := figures{}
	for name, q := range map[string]float64{"p50_ms": 0.5, "p99_ms": 0.99, "max_ms": 1} {
		if n := float64(len(milliseconds)); n > 0 {
			out[name] = round(milliseconds[int(math.Ceil(q*n))-1])
		}
	}
	return out
}
