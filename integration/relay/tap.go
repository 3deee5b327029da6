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
	number  int
	closed  chan struct{}
	closing sync.Once
	// A silent connection carries nothing, not even that one side has hung up.
	silent atomic.Bool
	// doomed is cut when the server next speaks.
	doomed atomic.Bool
	// transaction has the statements of the open transaction.
	transaction []string
	prepared    string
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
		r.proxy.Upstream, r.newest = r.server, &conn{number: r.newest.number + 1, closed: make(chan struct{})}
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
	case !t.toServer:
		return true
	}
	s := Statement{Conn: c.number, Text: c.statementIn(data), Before: slices.Clip(c.transaction)}
	if s.Text == "" {
		return true
	}
	c.note(s.Text)
	return watch == nil || c.meet(watch(s))
}

// statementIn returns the start of the statement that a chunk from the node begins, if it begins one.
func (c *conn) statementIn(data []byte) string {
	const query, prepare, execute, closeStatement = 0x03, 0x16, 0x17, 0x19
	const header, closeSize, most = 4, 9, 1000
	if len(data) <= header || data[header-1] != 0 { // A command is packet 0.
		return ""
	}
	text := strings.Join(strings.Fields(string(data[header+1:min(len(data), most)])), " ")
	switch data[header] {
	case query:
		return text
	case prepare:
		c.prepared = text
		return "PREPARE " + text
	case execute:
		return c.prepared
	case closeStatement: // It has no answer, so the next command may come with it.
		return c.statementIn(data[min(len(data), closeSize):])
	}
	return ""
}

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
