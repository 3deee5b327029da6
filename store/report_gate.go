package store

import (
	"context"
	"fmt"
	"time"
)

// GateRecord is what stands between a task's shard and its next start.
type GateRecord struct {
	// Head is the tick that runs or is next to, or zero.
	Head int64
	// Lost is a lost tick that keeps the gate shut until ShutUntil, or zero.
	Lost      int64
	ShutUntil time.Time
	// Node is the worker name that owns the shard of an EveryNode task.
	Node string
}

// Gate returns the gate of a task's shard.
func (s *Store) Gate(ctx context.Context, task string, shard int) (GateRecord, error) {
	rows, err := selectRows[gateRow](s.report(ctx), `SELECT `+gateColumns+` FROM tickq_gates WHERE task = ? AND shard = ?`, task, shard)
	if err != nil {
		return GateRecord{}, fmt.Errorf("read the gate of task %q: %w", task, err)
	}
	if len(rows) == 0 {
		return GateRecord{}, nil
	}
	g := rows[0]
	return GateRecord{Head: g.TickID, Lost: g.LostTick, ShutUntil: g.BusyUntil.time(), Node: g.NodeName}, nil
}
