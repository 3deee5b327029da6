package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"time"
)

// Session is a connection lent to one attempt's handler. It has the server's own
// zone and isolation level, as the user's client would.
type Session struct {
	// Conn is the connection.
	Conn *sql.Conn

	store *Store
	claim *Claim
	// closeTx ends the sql.Tx that Transact has left, which by then is empty.
	closeTx func() error
	// tainted connections are closed, not used again.
	tainted bool
}

// ErrNoEffect marks a handler's transaction that is sure to leave no trace, or
// whose tick will show that it committed. It is no fault of the handler's.
var ErrNoEffect = errors.New("had no effect")

// Discard has the connection closed afterwards, so that whatever the handler set on it goes too.
func (s *Session) Discard() { s.tainted = true }

// WithSession lends work a connection. When ctx ends, whatever runs on it is
// killed on the server, which closing the socket would not do.
func (s *Store) WithSession(ctx context.Context, c *Claim, work func(*Session) error) error {
	conn, giveBack, err := s.lend(ctx)
	if err != nil {
		return Errorf(ErrNoEffect, "connect: %w", s.glance(ctx).explain(err))
	}
	defer giveBack()
	session := &Session{Conn: conn, store: s, claim: c}
	if s.dialect == sqliteDialect { // There a cancelled context does interrupt the statement.
		defer session.close(func() bool { return true })
		return work(session)
	}

	name, after := s.sessionName(c.TickID, c.claimedAt), context.WithoutCancel(ctx)
	leave, err := s.on(ctx, conn).enterSession(name)
	if err != nil {
		discard(conn)
		return Errorf(ErrNoEffect, "connect: %w", err)
	}
	spare := context.AfterFunc(ctx, func() { _, _ = s.on(after, s.pools.write).killSession(name) }) // Finish tries again.
	defer session.close(func() bool { return spare() && s.on(after, conn).succeeds(leave) })
	return work(session)
}

// enterSession takes a named lock, by which any node can find this connection with
// no extra grant. It returns the statement that undoes it.
func (t *tx) enterSession(name string) (leave string, err error) {
	lock, leave := `@tickq_session = GET_LOCK('`+name+`', 0)`, `SET @tickq_session = RELEASE_LOCK('`+name+`')`
	// MySQL allows temporary tables inside XA only with this setting, which few users may change.
	if !t.store.plainSessions.Load() {
		const denied = 1227
		_, err = t.exec(`SET /*!80029 @tickq_detach = @@xa_detach_on_prepare, SESSION xa_detach_on_prepare = OFF, */ ` + lock)
		if !isMySQLError(err, denied) {
			return leave + ` /*!80029 , SESSION xa_detach_on_prepare = @tickq_detach */`, err
		}
		t.store.plainSessions.Store(true)
	}
	_, err = t.exec(`SET ` + lock)
	return leave, err
}

// close hands the connection back. If it is not sure to be idle, the claim is
// marked, and Finish has the server end it before the tick can run again.
func (s *Session) close(leave func() bool) {
	idle := make(chan bool, 1)
	go func() { // The driver waits for the answer to a ROLLBACK with no deadline.
		ok := (s.closeTx == nil || s.closeTx() == nil) && leave()
		if !ok || s.tainted {
			discard(s.Conn)
		}
		_ = s.Conn.Close()
		idle <- ok
	}()
	select {
	case ok := <-idle:
		s.claim.lingers = !ok
	case <-time.After(statementTimeout):
		s.claim.lingers = true
	}
}

// sessionName is unique on the server, and within the 64 characters of a lock's name.
func (s *Store) sessionName(tickID int64, claimedAt instant) string {
	return fmt.Sprintf("tickq.%x.%d.%d", crc32.ChecksumIEEE([]byte(s.schema)), tickID, int64(claimedAt))
}

// killSession reports whether the session is gone, rolled back and all.
func (t *tx) killSession(name string) (gone bool, err error) {
	if t.dialect == sqliteDialect {
		return true, nil
	}
	id, err := selectValue[sql.NullInt64](t, `SELECT IS_USED_LOCK(?)`, name)
	if err != nil || !id.Valid {
		return err == nil, err
	}
	const notOwner = 1095 // Nodes with different database users cannot do this for each other.
	if _, err = t.exec(`KILL ` + literal(id.Int64)); isMySQLError(err, errNoSuchThread, notOwner) {
		return true, nil
	}
	return false, err
}

// endLingeringSession makes sure that no statement of an attempt outlives it.
func (t *tx) endLingeringSession(c *Claim) (gone bool, err error) {
	if !c.lingers {
		return true, nil
	}
	return t.killSession(t.store.sessionName(c.TickID, c.claimedAt))
}

// endLostSessions kills any statement that a lost run has left at a candidate's gate,
// since the server goes on with one whose client has died. It returns the candidates
// that are clear to start.
func (t *tx) endLostSessions(candidates []*candidate) (free []*candidate, err error) {
	afterLoss := filter(candidates, func(c *candidate) bool { return c.tick.Gated && c.gate.LostTick != 0 })
	lost, err := t.loadTicks(project(afterLoss, func(c *candidate) int64 { return c.gate.LostTick }), unlocked)
	if err != nil || len(lost) == 0 {
		return candidates, err
	}
	for _, c := range candidates {
		gone := true
		if k := lost[c.gate.LostTick]; k != nil {
			if gone, err = t.killSession(t.store.sessionName(k.ID, k.StartedAt)); err != nil {
				return nil, err
			}
		}
		if gone {
			free = append(free, c)
		} else {
			t.postpone(c, gateRetry)
		}
	}
	return free, nil
}
