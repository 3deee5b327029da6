package store

import (
	"context"
	"errors"
	"strings"
)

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

func applyOptions(list []Option) (o options) {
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
	o := applyOptions(opts)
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
