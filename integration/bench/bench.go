package main

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/tickq/tickq/producer"
	"github.com/tickq/tickq/store"
	"github.com/tickq/tickq/store/node"
	"github.com/tickq/tickq/worker"
)

// bench is one run's settings.
type bench struct {
	db                      *database
	n, slots, tasks, shards int
	producers, workers      int
	stored                  bool
	overlap                 store.Overlap
	handler, profile        string
}

const handlerName = "bench"

// taskName sorts in the order of i.
func taskName(i int) string { return fmt.Sprintf("bench-%07d", i) }

// measured picks the rows of those tasks. The surroundings' names go on with a letter.
const measured = `task < 'bench-a'`

func (b *bench) makeTasks(n int, schedule string, catchUp store.CatchUp) []store.Task {
	tasks := make([]store.Task, n)
	for i := range tasks {
		tasks[i] = store.Task{Name: taskName(i), Handler: handlerName, Schedule: schedule, Overlap: b.overlap, CatchUp: catchUp, Shards: b.shards}
		if b.handler == "retry" {
			tasks[i].Retries, tasks[i].Backoff = 1, time.Millisecond
		}
	}
	return tasks
}

// hourly is a schedule that fires at the given time, and every hour before and after.
func hourly(at time.Time) string {
	return fmt.Sprintf("%d %d * * * *", at.UTC().Second(), at.UTC().Minute())
}

// hooks let a workload watch the worker. Without them the node has none.
type hooks struct {
	started func(worker.Tick)
	stored  func(worker.Report)
}

// start runs one node. The context ends if that fails; stop drains it.
func (b *bench) start(ctx context.Context, tasks []store.Task, h *hooks) (_ context.Context, stop func(), err error) {
	warnings := zapcore.NewCore(zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig()), os.Stderr, zap.WarnLevel)
	n := node.New(b.db.Store, node.Config{Log: zap.New(zapcore.NewSamplerWithOptions(warnings, time.Minute, 3, 0))})
	p, err := producer.New(b.db.Store, producer.Config{Tasks: tasks, Node: n})
	if err != nil {
		return nil, nil, err
	}
	roles, closeHandler := []func(context.Context) error{p.Run}, func() {}
	if h != nil {
		w := worker.New(b.db.Store, worker.Config{Slots: b.slots, Observe: h.stored, Node: n})
		if h.started != nil {
			w.Use(func(next worker.Handler) worker.Handler {
				return func(ctx context.Context, t worker.Tick) error {
					h.started(t)
					return next(ctx, t)
				}
			})
		}
		if closeHandler, err = b.register(ctx, w); err != nil {
			return nil, nil, err
		}
		roles = append(roles, w.Run)
	}

	ctx, cancel := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	for _, run := range roles {
		running.Go(func() { cancel(run(ctx)) })
	}
	return ctx, sync.OnceFunc(func() {
		cancel(nil)
		running.Wait()
		closeHandler()
	}), nil
}
