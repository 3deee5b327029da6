package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/tickq/tickq/store"
)

// database is the store under test, and a pool of the benchmark's own for setting
// it up and checking it.
type database struct {
	*store.Store
	address string
	sql     *sql.DB
	// temporary names a database that close drops.
	temporary string
}

func openDatabase(ctx context.Context, address string, delay time.Duration) (db *database, err error) {
	db = &database{}
	driver, dsn := "mysql", address
	if path, ok := strings.CutPrefix(address, "sqlite:"); ok {
		driver, dsn = "sqlite", path+"?_busy_timeout=20000"
	} else if u, err := url.Parse(address); err == nil && u.Scheme == "mysql" {
		password, _ := u.User.Password()
		server := u.User.Username() + ":" + password + "@tcp(" + u.Host + ")"
		if len(u.Path) < 2 {
			db.temporary = "tickq_bench_" + strings.ToLower(rand.Text()[:8])
			if err := execOnce(ctx, server+"/", "CREATE DATABASE "+db.temporary); err != nil {
				return nil, err
			}
			u.Path = "/" + db.temporary
		}
		if delay > 0 {
			if u.Host, err = delayedRelay(u.Host, delay); err != nil {
				return nil, err
			}
		}
		address, dsn = u.String(), server+u.Path
	}
	db.address = address
	if db.Store, err = store.Open(ctx, address); err != nil {
		return nil, err
	}
	if db.sql, err = sql.Open(driver, dsn); err != nil {
		return nil, err
	}
	return db, nil
}

// reopen drops the store's connections and whatever it remembers.
func (db *database) reopen(ctx context.Context) error {
	fresh, err := store.Open(ctx, db.address)
	if err != nil {
		return err
	}
	err, db.Store = db.Close(), fresh
	return err
}

func execOnce(ctx context.Context, dsn, statement string) error {
	db, err := sql.Open("mysql", dsn)
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, statement)
	return errors.Join(err, db.Close())
}

// clear empties a database that an earlier run has used, and refuses one that anything else has.
func (db *database) clear(ctx context.Context) error {
	foreign, err := db.count(ctx, `SELECT COUNT(*) FROM tickq_tasks WHERE name NOT LIKE 'bench-%'`)
	if err != nil {
		return err
	}
	if foreign > 0 {
		return fmt.Errorf("%s holds tasks that are not the benchmark's: give it a database of its own", db)
	}
	if own, err := db.count(ctx, `SELECT COUNT(*) FROM tickq_tasks`); err != nil || own == 0 {
		return err
	}
	for _, table := range strings.Fields("tasks revisions ticks gates ready claims attempts gaps cues declarations") {
		statement := "TRUNCATE TABLE tickq_" + table
		if db.Dialect() == "sqlite" {
			statement = "DELETE FROM tickq_" + table
		}
		if _, err := db.sql.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (db *database) count(ctx context.Context, query string, args ...any) (n int, err error) {
	err = db.sql.QueryRowContext(ctx, query, args...).Scan(&n)
	return n, err
}

// counter reads one of the server's status counters. SQLite has none, and gives 0.
func (db *database) counter(ctx context.Context, name string) (n int, err error) {
	if db.Dialect() == "sqlite" {
		return 0, nil
	}
	err = db.sql.QueryRowContext(ctx, `SHOW GLOBAL STATUS LIKE '`+name+`'`).Scan(new(string), &n)
	return n, err
}

// expect checks what was stored.
func (db *database) expect(ctx context.Context, want int, what, query string, args ...any) error {
	got, err := db.count(ctx, query, args...)
	if err == nil && got != want {
		err = fmt.Errorf("%d %s, want %d", got, what, want)
	}
	return err
}

func (db *database) close() (err error) {
	if db.temporary != "" {
		_, err = db.sql.Exec("DROP DATABASE " + db.temporary)
	}
	return errors.Join(err, db.Close(), db.sql.Close())
}
