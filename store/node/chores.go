package node

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/tickq/tickq/store"
)

// chore is housekeeping that every node does now and then. Any one node is
// enough, and several at once do no harm.
type chore struct {
	name  string
	every time.Duration
	do    func(context.Context) error
}

func (n *Node) chores() []chore {
	return []chore{
		{"end overdue ticks", store.DefaultLease, n.db.OverdueScan().Pass},
		{"fold old cues", 10 * time.Minute, n.db.FoldOldCues},
		{"forget silent nodes", 10 * time.Minute, n.db.ForgetSilentNodes},
	}
}

func (n *Node) keepDoing(ctx context.Context, c chore) {
	for Sleep(ctx, c.every+rand.N(c.every/5)) {
		if n.InTouch() < store.DefaultLease {
			continue // Just after an outage everything looks overdue and everyone gone.
		}
		if err := c.do(ctx); err != nil {
			n.Trouble(ctx, c.name, err)
		}
	}
}
