package migrations

import (
	"context"
	"database/sql"
	"database/sql/driver"
)

// namedLock lets one process at a time migrate a MySQL database. It is held by
// the connection that sends the DDL, so a process that loses it can send no more.
// It ends with a process that dies, and ten seconds after one freezes.
type namedLock struct{}

const lockName = `CONCAT('tickq.migrate.', CRC32(DATABASE()))`

// SessionLock waits for as long as another process is at work.
func (namedLock) SessionLock(ctx context.Context, conn *sql.Conn) error {
	_, err := conn.ExecContext(ctx, `SET @tickq_wait = @@wait_timeout, SESSION wait_timeout = 10`)
	// Short waits stay under any read timeout that the pool may have.
	for locked := (sql.NullBool{}); err == nil && !locked.Bool; {
		err = conn.QueryRowContext(ctx, `SELECT GET_LOCK(`+lockName+`, 1)`).Scan(&locked)
	}
	return discardOnError(conn, err)
}

// SessionUnlock leaves the connection as it was found.
func (namedLock) SessionUnlock(ctx context.Context, conn *sql.Conn) error {
	_, err := conn.ExecContext(ctx, `DO RELEASE_LOCK(`+lockName+`)`)
	if err == nil {
		_, err = conn.ExecContext(ctx, `SET SESSION wait_timeout = @tickq_wait, @tickq_wait = NULL`)
	}
	return discardOnError(conn, err)
}

func discardOnError(conn *sql.Conn, err error) error {
	if err != nil {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	return err
}
