package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
)

// NodeRecord is a node as its last heartbeat showed it.
type NodeRecord struct {
	Identity
	Roles
	StartedAt time.Time `json:"started_at"`
	BeatAt    time.Time `json:"heartbeat_at"`
	// Silence is the age of that heartbeat. A node is live while that is within DefaultLease.
	Silence time.Duration `json:"heartbeat_age_ns"`
	Live    bool          `json:"live"`
	// Running is what it runs, oldest start first.
	Running []Tick `json:"running"`
}

// Nodes lists the nodes in order of name. One that died stays for an hour.
func (s *Store) Nodes(ctx context.Context) ([]NodeRecord, error) {
	t := s.report(ctx)
	nodes, err := t.nodeRecords()
	if err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	holds, err := t.allHolds()
	if err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	running, err := t.runningTicks(holds)
	if err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	byNode := groupBy(running, func(k Tick) int64 { return holds[k.ID].claim.NodeID })
	for i := range nodes {
		nodes[i].Running = append(nodes[i].Running, byNode[nodes[i].ID]...)
	}
	return nodes, nil
}

// nodeRecords reads the clock too, and leaves Running empty.
func (t *tx) nodeRecords() ([]NodeRecord, error) {
	rows, err := selectRows[nodeRow](t, `SELECT id, name, ip, pid, started_at, beat_at, roles FROM tickq_nodes ORDER BY name, started_at`)
	if err != nil {
		return nil, err
	}
	err = t.readClock()
	return project(rows, func(n *nodeRow) NodeRecord {
		return NodeRecord{Identity: n.Identity, Roles: n.roles(), StartedAt: n.StartedAt.time(), BeatAt: n.BeatAt.time(),
			Silence: max(t.clock.sub(n.BeatAt), 0), Live: n.BeatAt >= t.liveSince(), Running: []Tick{}}
	}), err
}

func (t *tx) runningTicks(holds map[int64]*hold) ([]Tick, error) {
	ticks, err := t.viewTicks(slices.Collect(maps.Keys(holds)), holds)
	ticks = filter(ticks, func(k Tick) bool { return k.State == Running })
	slices.SortFunc(ticks, func(a, b Tick) int { return cmp.Or(a.StartedAt.Compare(b.StartedAt.Time), cmp.Compare(a.ID, b.ID)) })
	return ticks, err
}

// WorkersWith returns the IDs of the nodes, live or not, that have a handler.
func (s *Store) WorkersWith(ctx context.Context, handler string) ([]int64, error) {
	ids, err := selectColumn[int64](s.report(ctx), `SELECT n.id FROM tickq_nodes n
		STRAIGHT_JOIN tickq_handlers h ON h.node_id = n.id AND h.handler = ?`, handler)
	if err != nil {
		return nil, fmt.Errorf("find workers: %w", err)
	}
	return ids, nil
}
