package testdb

import (
	"net/url"
	"os"
	"syscall"
	"testing"
)

// Server is a server of one test's own, which it may crash, restart and
// reconfigure. Its root user has no password.
type Server struct {
	// Addr is its host and port, and Socket its Unix socket. Restarts keep both.
	Addr, Socket string
	// Flags and Env add to its command line and environment, at the next Start.
	Flags, Env []string

	t       testing.TB
	process *process
}

// Private starts a server of the kind "mysql" or "mariadb", and removes it with
// the test. The program is TICKQ_TEST_MYSQLD or TICKQ_TEST_MARIADBD, or else on
// PATH. The test is skipped if there is none.
func Private(t testing.TB, kind string, flags ...string) *Server {
	t.Helper()
	program, ok := findProgram(kind)
	if !ok {
		Skip(t, "there is no "+kind+" program to start a private server with: set "+programVariable[kind])
	}
	p, err := newProcess(program)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.remove)
	s := &Server{Addr: p.addr(), Socket: p.socket(), Flags: flags, t: t, process: p}
	s.Start()
	return s
}

// DB returns a new database. Its SQL pool uses the Unix socket, so it needs no TLS.
func (s *Server) DB(t testing.TB) *DB {
	t.Helper()
	e := &endpoint{url: url.URL{Scheme: "mysql", User: url.User("root"), Host: s.Addr}, kind: s.process.kind, prefix: "tickq_test"}
	db := e.describe(t)
	(&DB{SQL: open(t, "mysql", s.process.dsn())}).Exec(t, "CREATE DATABASE "+db.Name)
	db.SQL = open(t, "mysql", s.process.dsn()+db.Name)
	return db
}

// Start starts the server again, and returns once it answers.
func (s *Server) Start() {
	s.t.Helper()
	if err := s.process.start(s.Flags, s.Env); err != nil {
		s.t.Fatal(err)
	}
}

// Stop shuts the server down cleanly, and returns once it has gone.
func (s *Server) Stop() { s.process.end(syscall.SIGTERM) }

// Crash kills the server, and returns once it has gone.
func (s *Server) Crash() { s.process.end(os.Kill) }
