package store

import (
	"context"
	"fmt"
)

// KeptOutput is how much is kept of each end of an attempt's output. CutMark,
// with the number of bytes, stands where the middle is missing.
const (
	KeptOutput = 32 << 10
	CutMark    = "\n[tickq: %d bytes left out]\n"
)

// attempt is a row of tickq_attempts.
type attempt struct {
	TickID     int64   `db:"tick_id"`
	Number     int     `db:"attempt"`
	State      State   `db:"state"`
	Node       string  `db:"node"`
	StartedAt  instant `db:"started_at"`
	FinishedAt instant `db:"finished_at"`
	Reason     string  `db:"reason"`
	Output     []byte  `db:"output"`
}

const attemptColumns = `tick_id, attempt, state, node, started_at, finished_at, reason, output`

func (a *attempt) values() []any {
	return []any{a.TickID, a.Number, string(a.State), a.Node, a.StartedAt, a.FinishedAt, excerpt(a.Reason), a.Output}
}

// keepAttempt copies the tick's last attempt to where the next cannot overwrite it.
func (t *tx) keepAttempt(k *tick, state State, output []byte) {
	t.newAttempts = append(t.newAttempts, &attempt{k.ID, k.Attempt, state, k.Node, k.StartedAt, k.FinishedAt, k.Reason, output})
}

// saveAttempts keeps the output that a lost attempt wrote while it ran.
func (t *tx) saveAttempts() error {
	return insertRows(t, `INSERT INTO tickq_attempts (`+attemptColumns+`) VALUES (?)
		ON DUPLICATE KEY UPDATE state = VALUES(state), node = VALUES(node), started_at = VALUES(started_at),
		  finished_at = VALUES(finished_at), reason = VALUES(reason), output = COALESCE(VALUES(output), output)`,
		t.newAttempts, (*attempt).values)
}

// SaveOutput stores what running attempts have written so far.
func (s *Store) SaveOutput(ctx context.Context, w *Claimant, outputs map[*Claim][]byte) error {
	var rows []*attempt
	for c, output := range outputs {
		rows = append(rows, &attempt{TickID: c.TickID, Number: c.Attempt, State: Running, Node: w.Name, StartedAt: c.claimedAt, Output: output})
	}
	// One that arrives after the attempt's end must not replace the whole with a part.
	err := insertRows(s.on(ctx, s.pools.write), `INSERT INTO tickq_attempts (`+attemptColumns+`) VALUES (?)
		ON DUPLICATE KEY UPDATE output = CASE WHEN state IN ('running', 'lost') THEN VALUES(output) ELSE output END`,
		rows, (*attempt).values)
	if err != nil {
		return fmt.Errorf("store output: %w", err)
	}
	return nil
}
