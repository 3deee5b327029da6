// Package relay stands between a node and its MySQL server, and breaks the
// network on a test's orders: for all connections, or at a chosen statement.
package relay

import (
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
)

// Fate is what becomes of a connection at a statement.
type Fate int

// The fates.
const (
	// Pass lets the statement through.
	Pass Fate = iota
	// Cut closes the connection, and the server never gets the statement.
	Cut
	// CutReply closes it once the server has answered, and the node never gets the answer.
	CutReply
	// Swallow drops the statement and all that follows, and tells neither side.
	Swallow
	// SwallowReply is Swallow, but the server still gets the statement.
	SwallowReply
)

// Statement is a statement on its way to the server.
type Statement struct {
	// Conn numbers its connection.
	Conn int
	// Text is its start, with single blanks between the words.
	Text string
	// Before has the earlier statements of its transaction, from the one that began it.
	Before []string
}

// Follows reports that an earlier statement of the transaction has the text in it.
func (s Statement) Follows(text string) bool {
	return strings.Contains(strings.Join(s.Before, "\n"), text)
}

// Commits reports the commit of a transaction that had a statement with the text in it.
func (s Statement) Commits(text string) bool {
	return (s.Text == "COMMIT" || strings.HasPrefix(s.Text, "XA COMMIT")) && s.Follows(text)
}

// Relay is a proxy on loopback.
type Relay struct {
	// URL is the database's address by way of the relay.
	URL string

	proxy *toxiproxy.Proxy

	mu     sync.Mutex
	server string
	conns  map[*conn]bool
	// newest is the connection whose two directions are being set up.
	newest *conn
	// arrivals is the fate of new connections: Pass, Cut or Swallow.
	arrivals Fate
	delay    time.Duration
	watch    func(Statement) Fate
}

// New relays to the server of a mysql:// URL until the test ends.
func New(t testing.TB, address string) *Relay {
	t.Helper()
	u, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	api := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	r := &Relay{proxy: toxiproxy.NewProxy(api, "relay", "127.0.0.1:0", u.Host), server: u.Host, conns: map[*conn]bool{}, newest: &conn{}}
	// One toxic each way stays for good, because toxiproxy can deadlock when one is
	// added just as a connection breaks.
	for _, stream := range []string{"upstream", "downstream"} {
		added, err := r.proxy.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type": %q, "stream": %q}`, tapType, stream)))
		if err != nil {
			t.Fatal(err)
		}
		*added.Toxic.(*tap) = tap{relay: r, toServer: stream == "upstream"}
	}
	if err := r.proxy.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		r.Refuse()
		r.proxy.Stop()
	})
	u.Host = r.proxy.Listen
	r.URL = u.String()
	return r
}

// Watch has decide choose the fate of each statement. It is called from many
// goroutines, and holds the statement back for as long as it takes.
func (r *Relay) Watch(decide func(Statement) Fate) { r.change(func() { r.watch = decide }, nil) }

// Delay holds all traffic back, each way.
func (r *Relay) Delay(d time.Duration) { r.change(func() { r.delay = d }, nil) }

// Cut closes the open connections, and serves new ones.
func (r *Relay) Cut() { r.change(func() {}, (*conn).cut) }

// Refuse closes the open connections, and new ones as they come.
func (r *Relay) Refuse() { r.change(func() { r.arrivals = Cut }, (*conn).cut) }

// Swallow makes the open connections silent, and serves new ones.
func (r *Relay) Swallow() { r.change(func() {}, (*conn).silence) }

// Isolate makes all connections silent, open and new.
func (r *Relay) Isolate() { r.change(func() { r.arrivals = Swallow }, (*conn).silence) }

// Heal ends every fault. It closes the silent connections, which have lost data.
func (r *Relay) Heal() {
	r.change(func() { r.arrivals, r.delay, r.watch = Pass, 0, nil }, func(c *conn) {
		if c.silent.Load() {
			c.cut()
		}
	})
}

// Redirect sends new connections to another server, and leaves the open ones as they are.
func (r *Relay) Redirect(t testing.TB, server string) {
	t.Helper()
	r.change(func() { r.server = server }, nil)
	// The change takes hold as a connection is accepted, for the one after it.
	probe, err := net.Dial("tcp", r.proxy.Listen)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = probe.Read(make([]byte, 1))
	_ = probe.Close()
}

func (r *Relay) change(edit func(), each func(*conn)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if edit(); each != nil {
		for c := range r.conns {
			each(c)
		}
	}
}
