package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"
)

// Session is a connection lent to one attempt's handler. It has the server's own
// zone and isolation level, as the user's client would.
type Session struct {
	// Conn is the connection.
	Conn *sql.Conn

	store *Store
	claim *Claim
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
	conn, err := s.pools.user.Conn(ctx)
	if err != nil {
		return Errorf(ErrNoEffect, "connect: %w", s.glance(ctx).explain(err))
	}
	defer func() { _ = conn.Close() }()
	session := &Session{Conn: conn, store: s, claim: c}
	if s.dialect == sqliteDialect { // There a cancelled context does interrupt the statement.
		defer func() {
			if session.tainted {
				discard(conn)
			}
		}()
		return work(session)
	}

	// The named lock lets any node find this connection, with no extra grant.
	name := s.sessionName(c.TickID, c.claimedAt)
	if _, err := s.on(ctx, conn).exec(`DO GET_LOCK('` + name + `', 0)`); err != nil {
		discard(conn)
		return Errorf(ErrNoEffect, "connect: %w", err)
	}
	after := context.WithoutCancel(ctx)
	spare := context.AfterFunc(ctx, func() { _, _ = s.on(after, s.pools.write).killSession(name) }) // Finish tries again.
	defer func() {
		if !spare() || !s.on(after, conn).succeeds(`DO RELEASE_LOCK('`+name+`')`) {
			c.lingers, session.tainted = true, true
		}
		if session.tainted {
			discard(conn)
		}
	}()
	return work(session)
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

// fencing is the statements round a handler's transaction.
type fencing struct{ begin, check, commit, rollback []string }

func (s *Session) fencing() fencing {
	if s.store.dialect == sqliteDialect { // Its DDL is transactional. The savepoint is gone if the handler has committed.
		return fencing{begin: []string{`SAVEPOINT tickq`}, check: []string{`RELEASE tickq`}, commit: []string{`COMMIT`, `BEGIN`}}
	}
	// Inside XA the server refuses whatever would commit early: COMMIT, DDL,
	// TRUNCATE, also within a procedure. The first COMMIT ends the empty
	// transaction that came with the sql.Tx.
	xid := `'` + s.store.sessionName(s.claim.TickID, s.claim.claimedAt) + `'`
	return fencing{
		begin:    []string{`COMMIT`, `XA START ` + xid},
		commit:   []string{`XA END ` + xid, `XA COMMIT ` + xid + ` ONE PHASE`},
		rollback: []string{`XA END ` + xid, `XA ROLLBACK ` + xid},
	}
}

// Transact commits work's writes together with the tick's "done", or neither.
// work returns the tick's message. The attempt must still be finished afterwards,
// which opens its gate.
func (s *Session) Transact(ctx context.Context, node string, work func(*sql.Tx) (message string, err error)) error {
	after := context.WithoutCancel(ctx)
	// The sql.Tx has no context, or database/sql would send ROLLBACK from another goroutine.
	tx, err := s.Conn.BeginTx(after, nil)
	if err != nil {
		s.tainted = true
		return Errorf(ErrNoEffect, "begin: %w", err)
	}
	t, steps, open := s.store.on(after, tx), s.fencing(), true
	t.timeout = time.Minute // A large transaction takes its time to commit or roll back.
	run := func(statements []string) (err error) {
		for i := 0; i < len(statements) && err == nil; i++ {
			_, err = t.exec(statements[i])
		}
		return err
	}
	defer func() {
		var err error
		if open {
			err = run(steps.rollback)
		}
		if errors.Join(err, tx.Rollback()) != nil {
			s.tainted, s.claim.lingers = true, true
		}
	}()
	if err := run(steps.begin); err != nil {
		return Errorf(ErrNoEffect, "begin: %w", err)
	}

	message, err := work(tx)
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		return s.blame(ctx, t, err)
	}
	if err := run(steps.check); err != nil {
		return Errorf(ErrInvalid, "the handler ended tickq's transaction, so its writes may stand although the tick failed")
	}
	if err := s.markDone(t, node, message); err != nil {
		return s.blame(ctx, t, err)
	}
	if err := run(steps.commit); errors.Is(err, ErrUnreachable) {
		return Errorf(ErrNoEffect, "commit: %w", err)
	} else if err != nil {
		return s.blame(ctx, t, fmt.Errorf("commit: %w", err))
	}
	open = false
	return nil
}

// markDone is the fence. A reaper has counted the attempt, and a cancel has
// changed the state. It comes last, so a slow handler holds no lock of tickq's.
func (s *Session) markDone(t *tx, node, message string) error {
	c, table := s.claim, "tickq_ticks"
	if s.store.schema != "" { // The handler may have sent USE.
		table = "`" + strings.ReplaceAll(s.store.schema, "`", "``") + "`." + table
	}
	changed, err := t.exec(`UPDATE `+table+`
		SET state = 'done', flag = '', attempt = ?, node = ?, started_at = ?, finished_at = ?, reason = ?
		WHERE id = ? AND state = 'pending' AND attempt = ?`,
		c.Attempt, node, c.claimedAt, c.claimedAt.add(time.Since(c.Asked)), excerpt(message), c.TickID, c.Attempt-1)
	if err == nil && changed == 0 {
		return ErrSuperseded
	}
	return err
}

// blame tells a handler's own error from the loss of its connection.
func (s *Session) blame(ctx context.Context, t *tx, err error) error {
	switch {
	case ctx.Err() != nil || errors.Is(err, ErrSuperseded):
		return err
	case isMySQLError(err, errXAState) && strings.Contains(err.Error(), "ACTIVE"), errors.Is(err, sql.ErrTxDone):
		return Errorf(ErrInvalid, "a statement would end the transaction that keeps this task exactly-once "+
			"(COMMIT, ROLLBACK, TRUNCATE or DDL); do without it, or set transaction: false: %w", err)
	}
	t.timeout = statementTimeout
	if _, probe := t.exec(`SELECT 1`); errors.Is(probe, ErrUnreachable) {
		return Errorf(ErrNoEffect, "the connection was lost, and the transaction with it: %w", err)
	}
	return err
}
