package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-sql-driver/mysql"

	"github.com/tickq/tickq/migrations"
)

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
