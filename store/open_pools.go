package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"slices"

	"github.com/go-sql-driver/mysql"
)

// pools are the store's connections, by purpose. Several may be the same pool.
type pools struct {
	// write and read serve tickq's own statements.
	write, read *sql.DB
	// pulse serves heartbeats, so that nothing can starve them.
	pulse *sql.DB
	// user serves handlers' transactions and migrations, with the server's own settings.
	user *sql.DB
	// borrowed is set when all of them are the application's pool.
	borrowed *borrowedPool
}

func (p pools) close() error {
	if p.borrowed != nil {
		return p.borrowed.close()
	}
	var errs []error
	for _, pool := range slices.Compact([]*sql.DB{p.read, p.write, p.pulse, p.user}) {
		errs = append(errs, pool.Close())
	}
	return errors.Join(errs...)
}

// take waits for a connection no longer than for a statement.
func (s *Store) take(ctx context.Context, pool *sql.DB) (*sql.Conn, error) {
	limited, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	conn, err := pool.Conn(limited)
	return conn, s.glance(ctx).explain(err)
}

// connect takes a connection with the settings that tickq's transactions rely on.
func (s *Store) connect(ctx context.Context, pool *sql.DB) (conn *sql.Conn, release func(), err error) {
	if conn, err = s.take(ctx, pool); err != nil {
		return nil, nil, err
	}
	if s.pools.borrowed != nil {
		return s.adjust(ctx, conn)
	}
	return conn, func() { _ = conn.Close() }, nil
}

// explain gives a statement's error its kind.
func (t *tx) explain(err error) error {
	switch {
	case err == nil || t.ctx.Err() != nil:
		return err
	case t.missingTable(err):
		return Errorf(ErrNoSchema, "%s lacks tickq's tables (%w): run tickq migrate", t.store, err)
	case isUnreachable(err):
		t.store.dropIdle()
		if errors.Is(err, context.DeadlineExceeded) {
			return Errorf(ErrUnreachable, "%s did not answer in time", t.store)
		}
		return Errorf(ErrUnreachable, "cannot reach %s: %w", t.store, err)
	}
	return err
}

func isUnreachable(err error) bool {
	const tooManyConnections, shuttingDown, connectionKilled, idleTooLong = 1040, 1053, 1927, 4031
	_, network := errors.AsType[net.Error](err) // Deadlines are among these.
	return network || isMySQLError(err, tooManyConnections, shuttingDown, connectionKilled, idleTooLong) ||
		slices.ContainsFunc([]error{driver.ErrBadConn, mysql.ErrInvalidConn, sql.ErrConnDone, io.EOF, io.ErrUnexpectedEOF},
			func(target error) bool { return errors.Is(err, target) })
}

// dropIdle closes the idle connections. When one has gone silent so have the
// rest, as a rule, and finding that out for each would take a timeout apiece.
func (s *Store) dropIdle() {
	if s.dialect != mysqlDialect || s.pools.borrowed != nil {
		return
	}
	for _, pool := range []*sql.DB{s.pools.write, s.pools.pulse, s.pools.user} {
		pool.SetMaxIdleConns(0)
		pool.SetMaxIdleConns(maxIdleConns)
	}
}
