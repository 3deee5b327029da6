package store

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
)

// Wrap uses the application's own pool, opened with go-sql-driver/mysql, and
// creates or upgrades tickq's tables in its database. The pool's DSN may have
// any options; interpolateParams=true saves two round trips a statement.
//
// A running node keeps one connection for its heartbeat. What tickq sets on the
// others it restores before it hands them back.
func Wrap(ctx context.Context, db *sql.DB, opts ...Option) (*Store, error) {
	const leastConns = 3 // A heartbeat, a handler's transaction, and tickq's own.
	if limit := db.Stats().MaxOpenConnections; limit > 0 && limit < leastConns {
		return nil, Errorf(ErrInvalid, "wrap database: the pool allows %d connections, and tickq needs at least %d", limit, leastConns)
	}
	s := &Store{
		dialect: mysqlDialect,
		pools:   pools{write: db, read: db, pulse: db, user: db, borrowed: &borrowedPool{}},
		place:   "the application's database",
	}
	name, err := selectValue[sql.NullString](s.glance(ctx), `SELECT DATABASE()`)
	if err != nil {
		return nil, fmt.Errorf("wrap database: %w", err)
	}
	if !name.Valid {
		return nil, Errorf(ErrInvalid, "wrap database: the pool's DSN names no database")
	}
	s.place, s.schema = fmt.Sprintf("database %q", name.String), name.String
	return s.prepare(ctx, collect(opts))
}

// borrowedPool is what tickq keeps of the application's pool.
type borrowedPool struct {
	mu    sync.Mutex
	pulse *sql.Conn
}

func (b *borrowedPool) close() (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pulse != nil {
		_ = b.pulse.Close() // It fails only if it is closed already.
		b.pulse = nil
	}
	return nil
}

// onPulse runs work on a connection that handlers cannot take.
func (s *Store) onPulse(ctx context.Context, work func(*tx) error) (err error) {
	b := s.pools.borrowed
	if b == nil {
		conn, release, err := s.connect(ctx, s.pools.pulse)
		if err != nil {
			return err
		}
		defer release()
		return discardOnError(conn, work(s.on(ctx, conn)))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pulse == nil {
		if b.pulse, err = s.pools.pulse.Conn(ctx); err != nil {
			return err
		}
	}
	if err = discardOnError(b.pulse, work(s.on(ctx, b.pulse))); err != nil {
		b.pulse = nil
	}
	return err
}

func discardOnError(conn *sql.Conn, err error) error {
	if err != nil {
		discard(conn)
	}
	return err
}

// adjust gives a borrowed connection the settings of tickq's own, for one transaction.
func (s *Store) adjust(ctx context.Context, conn *sql.Conn) (_ *sql.Conn, restore func(), err error) {
	const (
		remember = `SET @tickq_wait = @@wait_timeout, @tickq_write = @@net_write_timeout, @tickq_lock = @@innodb_lock_wait_timeout,
			SESSION wait_timeout = 10, net_write_timeout = 10, innodb_lock_wait_timeout = 3`
		isolate = `SET TRANSACTION ISOLATION LEVEL READ COMMITTED`
		putBack = `SET SESSION wait_timeout = @tickq_wait, net_write_timeout = @tickq_write, innodb_lock_wait_timeout = @tickq_lock`
	)
	t := s.on(ctx, conn)
	for _, statement := range []string{remember, isolate} {
		if _, err := t.exec(statement); err != nil {
			discard(conn)
			return nil, nil, err
		}
	}
	return conn, func() {
		if t.ctx = context.WithoutCancel(ctx); !t.succeeds(putBack) {
			discard(conn)
		}
		_ = conn.Close()
	}, nil
}
