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
// Once a node has run, the store keeps one connection for heartbeats until Close.
// What tickq sets on the others it restores before it hands them back.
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
	if off, err := selectValue[bool](s.glance(ctx), `SELECT @@autocommit = 0`); err != nil {
		return nil, fmt.Errorf("wrap database: %w", err)
	} else if off {
		return nil, Errorf(ErrInvalid, "wrap database: the pool has autocommit off, so no heartbeat would be stored: add autocommit=1 to its DSN")
	}
	s.place, s.schema = fmt.Sprintf("database %q", name.String), name.String
	return s.prepare(ctx, collect(opts))
}

// borrowedPool is what tickq keeps of the application's pool.
type borrowedPool struct {
	mu    sync.Mutex
	pulse *sql.Conn
}

func (b *borrowedPool) close() error {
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
		if b.pulse, err = s.take(ctx, s.pools.pulse); err != nil {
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
		remember = `SET @tickq_wait = @@wait_timeout, @tickq_write = @@net_write_timeout, @tickq_read = @@net_read_timeout,
			@tickq_lock = @@innodb_lock_wait_timeout, @tickq_safe = @@sql_safe_updates, @tickq_mode = @@sql_mode, ` + ownVariables
		isolate = `SET TRANSACTION ISOLATION LEVEL READ COMMITTED`
		putBack = `SET SESSION wait_timeout = @tickq_wait, net_write_timeout = @tickq_write, net_read_timeout = @tickq_read,
			innodb_lock_wait_timeout = @tickq_lock, sql_safe_updates = @tickq_safe, sql_mode = @tickq_mode`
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
