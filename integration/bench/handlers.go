package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/tickq/tickq/worker"
	"github.com/tickq/tickq/worker/command"
	"github.com/tickq/tickq/worker/httpcall"
	"github.com/tickq/tickq/worker/sqlexec"
)

const handlerNames = "none, tx, sql, http, run, retry, or a duration to sleep"

// register gives the worker the handler that --handler names.
func (b *bench) register(ctx context.Context, w *worker.Worker) (closeHandler func(), err error) {
	const createRows = `CREATE TABLE IF NOT EXISTS bench_rows (tick VARCHAR(200))`
	handle := func(h worker.Handler, err error) error {
		w.Handle(handlerName, h)
		return err
	}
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
	case "run":
		err = handle(command.New(command.Command{Shell: ":"}))
	case "http":
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		closeHandler, err = server.Close, handle(httpcall.New(httpcall.Call{URL: server.URL}))
	case "sql":
		_, err = b.db.sql.ExecContext(ctx, createRows)
		err = errors.Join(err, sqlexec.Register(w, handlerName, sqlexec.Script{SQL: `INSERT INTO bench_rows VALUES (:key)`}))
	case "tx":
		_, err = b.db.sql.ExecContext(ctx, createRows)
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
