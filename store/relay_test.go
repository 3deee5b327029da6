package store_test

import (
	"io"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/tickq/tickq/integration/testdb"
)

// relayed returns db with a URL that leads through a relay, which shows each query
// to edit and sends on the result. An empty result cuts the connection.
func relayed(t *testing.T, db *testdb.DB, edit func(query string) string) *testdb.DB {
	t.Helper()
	address, err := url.Parse(db.URL)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func(target string) {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relayQueries(client, target, edit)
		}
	}(address.Host)

	through := *db
	address.Host, address.RawQuery = listener.Addr().String(), ""
	through.URL = address.String()
	return &through
}

func relayQueries(client net.Conn, target string, edit func(string) string) {
	const queryCommand = 3
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
	}()
	for {
		var head [4]byte // The length, least byte first, and a sequence number.
		if _, err := io.ReadFull(client, head[:]); err != nil {
			return
		}
		body := make([]byte, int(head[0])|int(head[1])<<8|int(head[2])<<16)
		if _, err := io.ReadFull(client, body); err != nil {
			return
		}
		if head[3] == 0 && body[0] == queryCommand {
			if body = append(body[:1], edit(string(body[1:]))...); len(body) == 1 {
				return
			}
		}
		n := len(body)
		if _, err := server.Write(append([]byte{byte(n), byte(n >> 8), byte(n >> 16), head[3]}, body...)); err != nil {
			return
		}
	}
}

func replacing(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }
