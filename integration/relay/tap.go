package relay

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Shopify/toxiproxy/v2/toxics"
)

const tapType = "tickq-relay"

func init() { toxics.Register(tapType, new(tap)) }

// conn is what the two directions of one connection share.
type conn struct {
	closed  chan struct{}
	closing sync.Once
	// A silent connection carries nothing, not even that one side has hung up.
	silent atomic.Bool
	// doomed is cut when the server next speaks.
	doomed atomic.Bool
	// transaction has the statements of the open transaction.
	transaction []string
}

func (c *conn) cut()     { c.closing.Do(func() { close(c.closed) }) }
func (c *conn) silence() { c.silent.Store(true) }

// tap is the toxic through which a relay acts on one direction.
type tap struct {
	relay    *Relay
	toServer bool
}

// NewState is called by the goroutine that accepts, first for the way to the server.
func (t *tap) NewState() any {
	r := t.relay
	r.mu.Lock()
	defer r.mu.Unlock()
	if t.toServer {
		r.proxy.Upstream, r.newest = r.server, &conn{closed: make(chan struct{})}
		r.conns[r.newest] = true
		r.newest.meet(r.arrivals)
	}
	return r.newest
}

// meet applies a fate, and reports whether the server gets the statement.
func (c *conn) meet(fate Fate) bool {
	switch fate {
	case Pass:
	case Cut:
		c.cut()
	case CutReply:
		c.doomed.Store(true)
	case Swallow, SwallowReply:
		c.silence()
	}
	return fate != Cut && fate != Swallow
}

func (t *tap) Pipe(stub *toxics.ToxicStub) {
	c, r := stub.State.(*conn), t.relay
	t.carry(c, stub)
	stub.Close()
	for range stub.Input { //nolint:revive // The reader before it must not block.
	}
	c.cut()
	r.change(func() { delete(r.conns, c) }, nil)
}

func (t *tap) carry(c *conn, stub *toxics.ToxicStub) {
	for {
		select {
		case <-c.closed:
			return
		case chunk := <-stub.Input:
			if chunk == nil {
				if c.silent.Load() {
					<-c.closed
				}
				return
			}
			if !t.admit(c, chunk.Data) {
				continue
			}
			select {
			case stub.Output <- chunk:
			case <-c.closed:
			}
		}
	}
}

func (t *tap) admit(c *conn, data []byte) bool {
	r := t.relay
	r.mu.Lock()
	delay, watch := r.delay, r.watch
	r.mu.Unlock()
	time.Sleep(delay)

	switch {
	case c.silent.Load():
		return false
	case !t.toServer && c.doomed.Load():
		return c.meet(Cut)
	case !t.toServer || !isQuery(data):
		return true
	}
	const most = 2000 // A bulk statement is known by its start.
	s := Statement{Text: string(data[5:min(len(data), most)]), Before: slices.Clip(c.transaction)}
	if watch != nil {
		s.Text = strings.Join(strings.Fields(s.Text), " ")
	}
	c.note(s.Text)
	return watch == nil || c.meet(watch(s))
}

// isQuery looks for packet 0 of a COM_QUERY.
func isQuery(data []byte) bool { return len(data) > 5 && data[3] == 0 && data[4] == 3 }

func (c *conn) note(text string) {
	starts := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
	}
	switch {
	case starts("START TRANSACTION", "BEGIN", "XA START"):
		c.transaction = []string{text}
	case starts("COMMIT", "ROLLBACK", "XA COMMIT", "XA ROLLBACK"):
		c.transaction = nil
	case c.transaction != nil:
		c.transaction = append(c.transaction, text)
	}
}
