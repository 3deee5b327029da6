package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tickq/tickq/store"
)

// floor is drain under overlap: allow with nothing but its two row writes a tick:
// no worker, no handlers, no reading of the ledger, no record of who runs what.
// It shows what the server would allow.
func (b *bench) floor(ctx context.Context) (figures, error) {
	const connections = 4
	b.overlap = store.OverlapAllow
	if _, err := b.storeBacklog(ctx); err != nil {
		return nil, err
	}
	start, errs := time.Now(), make(chan error)
	for range connections {
		go func() { errs <- b.drainBare(ctx) }()
	}
	var err error
	for range connections {
		err = errors.Join(err, <-errs)
	}
	return figures{"per_second": math.Round(float64(b.n) / time.Since(start).Seconds())}, errors.Join(err, b.expectDrained(ctx))
}

func (b *bench) drainBare(ctx context.Context) (err error) {
	conn, err := b.db.sql.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	exec := func(statement string) {
		if err == nil {
			_, err = conn.ExecContext(ctx, statement)
		}
	}
	exec(`SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED`)
	exec(`SET SESSION group_concat_max_len = 1000000`)
	for lane, from := 0, "0"; lane < 2 && err == nil; {
		var ids, keys sql.NullString
		if exec(`BEGIN`); err == nil {
			err = conn.QueryRowContext(ctx, fmt.Sprintf(`
				SELECT GROUP_CONCAT(tick_id), JSON_ARRAYAGG(JSON_ARRAY(run_at, tick_id)), COALESCE(MIN(run_at), 0)
				FROM (SELECT run_at, tick_id FROM tickq_ready WHERE queue = 'default' AND lane = %d AND run_at >= %s
				      ORDER BY run_at, tick_id LIMIT 500 FOR UPDATE SKIP LOCKED) due`, lane, from)).Scan(&ids, &keys, &from)
		}
		if !ids.Valid {
			exec(`COMMIT`)
			lane++
			continue
		}
		exec(fmt.Sprintf(`DELETE r FROM JSON_TABLE('%s', '$[*]' COLUMNS (run_at BIGINT PATH '$[0]', id BIGINT PATH '$[1]')) j
			STRAIGHT_JOIN tickq_ready r ON r.queue = 'default' AND r.lane = %d AND r.run_at = j.run_at AND r.tick_id = j.id`, keys.String, lane))
		exec(`COMMIT`)
		exec(`UPDATE tickq_ticks SET state = 'done', attempt = 1, node = 'bare', started_at = 1, finished_at = 2 WHERE id IN (` + ids.String + `)`)
	}
	return err
}
