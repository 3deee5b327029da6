package main

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"time"

	"github.com/tickq/tickq/store"
)

// surroundings are what a real database holds beside the work, and which should not slow it.
type surroundings struct {
	dormant, orphans, history int
	snapshot                  bool
}

// zones are whole hours apart, so an hourly schedule fires at the same instant in all.
var zones = []string{"UTC", "Asia/Shanghai", "Europe/Berlin", "America/New_York", "Australia/Sydney"}

func (b *bench) surround(ctx context.Context, s surroundings) (release func(), err error) {
	const page = 10_000
	past := "@at " + time.Now().Add(-time.Minute).Format(time.RFC3339)
	var tasks []store.Task
	for i := 0; i < s.dormant+s.orphans && err == nil; i++ {
		task := store.Task{Name: fmt.Sprintf("bench-orphan-%07d", i), Handler: "nobody", Schedule: past}
		if i < s.dormant {
			task = store.Task{Name: fmt.Sprintf("bench-dormant-%07d", i), Handler: handlerName, Schedule: "0 3 29 2 *", Zone: zones[i%len(zones)]}
		}
		if tasks = append(tasks, task); len(tasks) == page || i == s.dormant+s.orphans-1 {
			err, tasks = b.put(ctx, tasks), nil
		}
	}
	if err == nil && s.dormant+s.orphans > 0 {
		_, err = b.produce(ctx)
	}
	if err == nil {
		err = b.storeHistory(ctx, s.history)
	}
	if err != nil || !s.snapshot {
		return func() {}, err
	}

	tx, err := b.db.sql.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	if err != nil {
		return nil, err
	}
	return func() { _ = tx.Rollback() }, tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM tickq_ready`).Scan(new(int))
}

// storeHistory adds done ticks by doubling: each round copies the oldest ones to an earlier time.
func (b *bench) storeHistory(ctx context.Context, n int) error {
	const insert = `INSERT INTO tickq_ticks (task, fire_time, shard, shards, gate_id, gated, prev_fire, next_fire, cause, state, attempt, node, started_at, finished_at) `
	yesterday := time.Now().Add(-24 * time.Hour).Truncate(time.Second).UnixMicro()
	for have := 0; have < n; {
		query, args := insert+`VALUES ('bench-history', ?, 0, 1, 0, 1, 0, 0, 'schedule', 'done', 1, 'bench', 1, 2)`, []any{yesterday}
		more := min(max(have, 1), n-have, 500_000)
		if have > 0 {
			query = insert + `SELECT task, fire_time - ?, shard, shards, gate_id, gated, prev_fire, next_fire, cause, state, attempt, node, started_at, finished_at
				FROM tickq_ticks WHERE task = 'bench-history' ORDER BY fire_time LIMIT ?`
			args = []any{int64(more) * time.Second.Microseconds(), more}
		}
		if _, err := b.db.sql.ExecContext(ctx, query, args...); err != nil {
			return err
		}
		have += more
	}
	return nil
}

// delayedRelay forwards connections to the server until the process ends, and holds back each answer.
func delayedRelay(server string, delay time.Duration) (address string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			upstream, err := net.Dial("tcp", server)
			if err != nil {
				_ = client.Close()
				continue
			}
			go forward(upstream, client, 0)
			go forward(client, upstream, delay)
		}
	}()
	return listener.Addr().String(), nil
}

func forward(to, from net.Conn, delay time.Duration) {
	type packet struct {
		due  time.Time
		data []byte
	}
	packets := make(chan packet, 1024)
	defer close(packets)
	go func() {
		for p := range packets {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data)
		}
		_ = to.Close()
	}()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		packets <- packet{time.Now().Add(delay), append([]byte(nil), buffer[:n]...)}
	}
}
