//go:build unix

package main

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/tickq/tickq/integration/testdb"
	"github.com/tickq/tickq/migrations"
)

func editURL(t *testing.T, address string, edit func(*url.URL)) string {
	u, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	edit(u)
	return u.String()
}

func TestRefusedConnections(t *testing.T) {
	t.Parallel()
	testdb.EachServer(t, func(t *testing.T, db *testdb.DB) {
		runScript(t, "testdata/staged/refused.txtar", db.URL,
			"WRONG_PASSWORD="+editURL(t, db.URL, func(u *url.URL) { u.User = url.UserPassword(u.User.Username(), "hunter2") }),
			"MISSING="+db.URL+"_missing")
	})
}

func TestNothingActsOnASchemaThatIsTooNew(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		db.Open(t)
		db.Exec(t, `INSERT INTO tickq_breaking_versions VALUES (?)`, migrations.Version+1)
		runScript(t, "testdata/staged/too-new.txtar", db.URL)
	})
}

func TestDatabaseAwayAtTheStart(t *testing.T) {
	t.Parallel()
	back := filepath.Join(t.TempDir(), "back")
	address := editURL(t, testdb.MySQL(t).URL, func(u *url.URL) { u.Host = relayOnceFileExists(t, u.Host, back) })
	runScript(t, "testdata/staged/away.txtar", address, "BACK="+back)
}

func TestReplayWaitsForALostRun(t *testing.T) {
	t.Parallel()
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGatewayTimeout) }))
	t.Cleanup(gateway.Close)
	runScript(t, "testdata/staged/lost.txtar", "", "GATEWAY="+gateway.URL)
}

// relayOnceFileExists returns an address that hangs up until the file exists, and then leads to the server.
func relayOnceFileExists(t *testing.T, server, file string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if _, err := os.Stat(file); err != nil {
				_ = client.Close()
			} else if upstream, err := net.Dial("tcp", server); err == nil {
				go pipe(client, upstream)
				go pipe(upstream, client)
			}
		}
	}()
	return listener.Addr().String()
}
