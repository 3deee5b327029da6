package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/tickq/tickq/worker"
)

const handlerNames = "none, tx, retry, or a duration to sleep"

// register gives the worker the handler that --handler names.
func (b *bench) register(ctx context.Context, w *worker.Worker) (closeHandler func(), err error) {
	closeHandler = func() {}
	switch b.handler {
	case "none":
		w.Handle(handlerName, func(context.Context, worker.Tick) error { return nil })
	case "retry":
		w.Handle(handlerName, func(_ context.Context, t worker.Tick) error {
			if t.Attempt == 1 {
				return errors.New("every first attempt fails")
			}
			return nil
		})
	case "tx":
		_, err = b.db.sql.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS bench_rows (tick VARCHAR(200))`)
		w.HandleTx(handlerName, func(ctx context.Context, tx *sql.Tx, t worker.Tick) error {
			_, err := tx.ExecContext(ctx, `INSERT INTO bench_rows VALUES (?)`, t.Key)
			return err
		})
	default:
		pause, err := time.ParseDuration(b.handler)
		if err != nil {
			return nil, fmt.Errorf("--handler is %s: %w", handlerNames, errUsage)
		}
		w.Handle(handlerName, func(context.Context, worker.Tick) error {
			time.Sleep(pause)
			return nil
		})
	}
	return closeHandler, err
}
