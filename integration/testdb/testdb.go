// Package testdb gives tests fresh databases on real servers.
//
// SQLite is always there. The MySQL servers come from TICKQ_TEST_DB, a list of
// mysql:// URLs with blanks between them, whose user may create databases.
package testdb

import (
	"crypto/rand"
	"database/sql"
	"flag"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql" // For DB.SQL.

	"github.com/tickq/tickq/store"
	_ "github.com/tickq/tickq/store/sqlite" // Every suite runs on it.
)

// DB is an empty database that lasts as long as its test.
type DB struct {
	// URL is for store.Open and tickq --db.
	URL string
	// DSN is for sql.Open("mysql", ...), and empty on SQLite.
	DSN string
	// Kind is "mysql", "mariadb" or "sqlite".
	Kind string
	// SQL is a pool of the test's own, to set things up and to see what tasks wrote.
	SQL *sql.DB
}

// Main runs a package's tests, and then stops any server that was started for them.
// Call it from TestMain.
func Main(m interface{ Run() int }) int {
	// These tests mostly wait for the clock, so the default of one for each core
	// is too few. A -parallel flag still wins.
	_ = flag.Set("test.parallel", "6")
	return m.Run()
}

// Each runs a test in parallel on SQLite and on every server.
func Each(t *testing.T, test func(t *testing.T, db *DB)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, SQLite(t))
	})
	EachServer(t, test)
}

// EachServer is Each without SQLite.
func EachServer(t *testing.T, test func(t *testing.T, db *DB)) {
	t.Helper()
	for _, server := range strings.Fields(os.Getenv("TICKQ_TEST_DB")) {
		db := create(t, server)
		t.Run(db.Kind, func(t *testing.T) {
			t.Parallel()
			test(t, db)
		})
	}
}

// MySQL returns a database on the first server, or skips the test if there is none.
func MySQL(t testing.TB) *DB {
	t.Helper()
	servers := strings.Fields(os.Getenv("TICKQ_TEST_DB"))
	if len(servers) == 0 {
		t.Skip("no MySQL server")
	}
	return create(t, servers[0])
}

// SQLite returns a new file.
func SQLite(t testing.TB) *DB {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tickq.db")
	return &DB{URL: "sqlite:" + path, Kind: "sqlite", SQL: open(t, "sqlite", path+"?_busy_timeout=20000&_txlock=immediate")}
}

// Open opens the store, and closes it with the test.
func (db *DB) Open(t testing.TB, opts ...store.Option) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), db.URL, opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// Exec runs a statement, and fails the test if it does.
func (db *DB) Exec(t testing.TB, statement string, args ...any) {
	t.Helper()
	if _, err := db.SQL.Exec(statement, args...); err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}

// Int runs a query for one number.
func (db *DB) Int(t testing.TB, query string, args ...any) (n int64) {
	t.Helper()
	if err := db.SQL.QueryRow(query, args...).Scan(&n); err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return n
}

func create(t testing.TB, server string) *DB {
	t.Helper()
	u, err := url.Parse(server)
	if err != nil {
		t.Fatal("TICKQ_TEST_DB holds something that is not a URL")
	}
	password, _ := u.User.Password()
	root := u.User.Username() + ":" + password + "@tcp(" + u.Host + ")/"
	admin, name := &DB{SQL: open(t, "mysql", root)}, "tickq_test_"+strings.ToLower(rand.Text()[:12])
	admin.SQL.SetMaxIdleConns(0)
	admin.Exec(t, "CREATE DATABASE "+name)
	t.Cleanup(func() { admin.Exec(t, "DROP DATABASE "+name) })

	u.Path = "/" + name
	db := &DB{URL: u.String(), DSN: root + name, Kind: "mysql", SQL: open(t, "mysql", root+name)}
	if admin.Int(t, "SELECT VERSION() LIKE '%MariaDB%'") == 1 {
		db.Kind = "mariadb"
	}
	return db
}

func open(t testing.TB, driver, dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open(driver, dsn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}
