package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-sql-driver/mysql"

	"github.com/tickq/tickq/migrations"
)

// Store is a handle on tickq's tables in one database. It is safe for
// concurrent use.
type Store struct {
	dialect *dialect
	pools   pools
	// place names the database for people, without any password.
	place string
	// schema is the database's name, on MySQL.
	schema    string
	revisions revisionCache
	// readied fires when ticks become claimable, cued when producers have something to do.
	readied, cued signal
	// alerted fires when there are new alerts to deliver.
	alerted signal
	// plainSessions is set once the server has refused the settings of a Session.
	plainSessions atomic.Bool
	// probing is held while row locks are being checked, and probed set once they have passed.
	probing sync.Mutex
	probed  bool
}

// Option changes what Open and Wrap do.
type Option func(*options)

type options struct {
	noMigrate    bool
	passwordFile string
}

// NoMigrate leaves the tables as they are, present or not.
func NoMigrate() Option { return func(o *options) { o.noMigrate = true } }

// PasswordFile reads the password from a file at each connect, so that it can
// be rotated while tickq runs.
func PasswordFile(path string) Option { return func(o *options) { o.passwordFile = path } }

func collect(list []Option) (o options) {
	for _, option := range list {
		option(&o)
	}
	return o
}

// Open connects to a database, and creates or upgrades tickq's tables in it.
// The address is one of
//
//	mysql://user:password@host:port/name
//	user:password@tcp(host:port)/name
//	sqlite:PATH (import github.com/tickq/tickq/store/sqlite for its driver)
//
// No error shows the password. One that is ErrUnreachable may pass.
func Open(ctx context.Context, address string, opts ...Option) (*Store, error) {
	o := collect(opts)
	open := openMySQL
	if address = tidyAddress(address); strings.HasPrefix(address, sqlitePrefix) {
		open = openSQLite
	}
	s, err := open(ctx, address, o)
	if err != nil {
		return nil, err
	}
	return s.prepare(ctx, o)
}

func (s *Store) prepare(ctx context.Context, o options) (*Store, error) {
	if !o.noMigrate {
		if err := s.Migrate(ctx); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

// Close ends the store's connections. It leaves a wrapped pool open.
func (s *Store) Close() error { return s.pools.close() }

// String names the database, without any password.
func (s *Store) String() string { return s.place }

// Dialect says which family the database belongs to.
func (s *Store) Dialect() migrations.Dialect { return s.dialect.name }

// SchemaVersion returns the version of the tables, or 0 if there are none.
func (s *Store) SchemaVersion(ctx context.Context) (version int, err error) {
	err = s.inspect(ctx, func(t *tx) error {
		version, err = selectValue[int](t, `SELECT COALESCE(MAX(version_id), 0) FROM tickq_migrations`)
		return err
	})
	if err != nil && !errors.Is(err, ErrNoSchema) {
		return 0, fmt.Errorf("read schema version: %w", err)
	}
	return version, nil
}

// Migrate creates or upgrades the tables. It sends no DDL if they are current, or
// to a server that Verify would refuse.
func (s *Store) Migrate(ctx context.Context) error {
	version, err := s.SchemaVersion(ctx)
	if version >= migrations.Version || errors.Is(err, ErrUnreachable) {
		return err
	}
	if err := cmp.Or(s.demand(ctx, serverStage), err); err != nil {
		return s.explainMigration(ctx, err)
	}
	const tries = 4
	for try := 1; ; try++ {
		if err = migrations.Up(ctx, s.pools.user, s.dialect.name); err == nil {
			return nil
		}
		if version, _ := s.SchemaVersion(ctx); version >= migrations.Version {
			return nil // Another process has done the work meanwhile.
		}
		if try == tries || !s.IsBusy(err) {
			return s.explainMigration(ctx, err)
		}
	}
}

func (s *Store) explainMigration(ctx context.Context, err error) error {
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok && isDenied(err) {
		return Errorf(ErrNoSchema, "migrate %s: %s: have an administrator run the output of tickq migrate --print, grants included", s, refusal.Message)
	}
	if errors.Is(err, ErrUnsafe) {
		return err
	}
	return fmt.Errorf("migrate %s: %w", s, s.glance(ctx).explain(err))
}

// IsBusy reports an error that came of waiting for another's lock, and may pass.
func (s *Store) IsBusy(err error) bool { return err != nil && s.dialect.contended(err) }
