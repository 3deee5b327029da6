package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/go-sql-driver/mysql"
)

const (
	maxOwnConns  = 16
	maxUserConns = 64
	maxIdleConns = 64
	// maxIdleTime stays well below the wait_timeout of ownSettings.
	maxIdleTime = DefaultLease / 2
)

// The server hangs up on a frozen node after a lease, which frees its locks. A
// lock wait ends before the statement's own deadline does.
var ownSettings = []string{
	`SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED`,
	`SET SESSION wait_timeout = 10, net_write_timeout = 10, net_read_timeout = 10, innodb_lock_wait_timeout = 3,
		autocommit = 1, sql_safe_updates = 0, sql_mode = 'STRICT_ALL_TABLES'`,
}

func openMySQL(ctx context.Context, address string, o options) (*Store, error) {
	config, err := ParseAddress(address)
	if err != nil {
		return nil, err
	}
	config.Logger = &mysql.NopLogger{} // Every error it would print is also returned.
	config.RejectReadOnly = true
	if config.Timeout == 0 {
		config.Timeout = statementTimeout
	}
	if o.passwordFile != "" {
		if err := config.Apply(mysql.BeforeConnect(readPassword(o.passwordFile))); err != nil {
			return nil, err
		}
	}
	user, err := newPool(config, maxUserConns, nil)
	if err != nil {
		return nil, err
	}

	config = config.Clone()
	config.InterpolateParams, config.ClientFoundRows, config.ColumnsWithAlias, config.MultiStatements = true, false, false, false
	own, err := newPool(config, maxOwnConns, ownSettings)
	if err != nil {
		return nil, err
	}
	pulse, err := newPool(config, 2, ownSettings)
	if err != nil {
		return nil, err
	}

	s := &Store{
		dialect: mysqlDialect,
		pools:   pools{write: own, read: own, pulse: pulse, user: user},
		place:   fmt.Sprintf("mysql://%s@%s/%s", config.User, config.Addr, config.DBName),
		schema:  config.DBName,
	}
	if _, err := s.glance(ctx).exec(`DO 0`); err != nil {
		return nil, errors.Join(s.explainRefusal(err, config), s.Close())
	}
	return s, nil
}

func (s *Store) explainRefusal(err error, config *mysql.Config) error {
	const noPasswordAccount = 1698
	switch {
	case errors.Is(err, ErrUnreachable):
		return err
	case isMySQLError(err, errAccessDenied, noPasswordAccount):
		return fmt.Errorf("connect to %s: access denied: check the user name and password", s)
	case isMySQLError(err, errDatabaseDenied):
		return fmt.Errorf("connect to %s: access denied: the database does not exist, or the user has no grants on it", s)
	case isMySQLError(err, errNoSuchDatabase):
		return fmt.Errorf("connect to %s: the database does not exist: run CREATE DATABASE `%s`", s, config.DBName)
	}
	return fmt.Errorf("connect to %s: %w", s, err)
}

func readPassword(path string) func(context.Context, *mysql.Config) error {
	return func(_ context.Context, config *mysql.Config) error {
		text, err := os.ReadFile(path)
		if err != nil {
			return fmt.Errorf("read password file: %v", err) //nolint:errorlint // Wrapped, an Errno would pass for a network error.
		}
		config.Passwd = strings.TrimRight(string(text), "\r\n")
		return nil
	}
}

func newPool(config *mysql.Config, size int, settings []string) (*sql.DB, error) {
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, Errorf(ErrInvalid, "database address: %w", err)
	}
	pool := sql.OpenDB(settingConnector{connector, settings})
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(maxIdleConns)
	pool.SetConnMaxIdleTime(maxIdleTime)
	return pool, nil
}

// settingConnector runs statements on each new connection. No DSN variable sets
// the isolation level on both MySQL and MariaDB.
type settingConnector struct {
	driver.Connector
	settings []string
}

func (c settingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout) // The driver's own timeout covers only the dial.
	defer cancel()
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	for _, setting := range c.settings {
		if _, err := conn.(driver.ExecerContext).ExecContext(ctx, setting, nil); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	return conn, nil
}
