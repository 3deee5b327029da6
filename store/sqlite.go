package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
)

const sqlitePrefix = "sqlite:"

func openSQLite(ctx context.Context, address string, _ options) (*Store, error) {
	if !slices.Contains(sql.Drivers(), "sqlite") {
		return nil, Errorf(ErrInvalid, `open %s: the SQLite driver is not linked: import _ "github.com/tickq/tickq/store/sqlite"`, address)
	}
	path := strings.TrimPrefix(strings.TrimPrefix(address, sqlitePrefix), "//")
	if path == "" || path == ":memory:" {
		return nil, Errorf(ErrInvalid, "open %s: name a file, as in sqlite:tickq.db", address)
	}
	dsn := "file:" + (&url.URL{Path: path}).EscapedPath() + "?_txlock=immediate&_busy_timeout=4000&_journal_mode=WAL"
	read, err := sql.Open("sqlite", dsn)
	if err != nil {
		return nil, err
	}
	write, err := sql.Open("sqlite", dsn)
	if err != nil {
		return nil, errors.Join(err, read.Close())
	}
	read.SetMaxOpenConns(4)
	read.SetMaxIdleConns(4)
	// Writers in this process queue for one connection, which is quicker and
	// fairer than sleeping on the file's lock.
	write.SetMaxOpenConns(1)

	s := &Store{dialect: sqliteDialect, pools: pools{write: write, read: read, pulse: write, user: write}, place: sqlitePrefix + path}
	// Processes that race to put a new file in WAL mode are refused at once, whatever the busy timeout.
	for deadline := time.Now().Add(DefaultLease); ; time.Sleep(10 * time.Millisecond) {
		if err = write.PingContext(ctx); err == nil {
			return s, nil
		}
		if !s.dialect.contended(err) || time.Now().After(deadline) {
			return nil, errors.Join(fmt.Errorf("open %s: %w", s, err), s.Close())
		}
	}
}
