package store

import (
	"context"
	"os"
	"os/user"
	"sync"
	"time"
)

// The actions on ticks.
const (
	Triggered    Action = "trigger"
	Backfilled   Action = "backfill"
	Replayed     Action = "replay"
	Forced       Action = "force" // A replay of a tick that was done.
	CancelledNow Action = "cancel"
	Resolved     Action = "resolve"
)

// Event records who did what to a tick, and when. Actions on a task are its revisions.
type Event struct {
	At     time.Time `json:"at"`
	Actor  string    `json:"actor"`
	Action Action    `json:"action"`
	Task   string    `json:"task"`
	TickID int64     `json:"tick"`
	Detail string    `json:"detail,omitempty"`
}

type actorKey struct{}

// WithActor names who is behind the actions done with the context. Default: user@host.
func WithActor(ctx context.Context, actor string) context.Context {
	return context.WithValue(ctx, actorKey{}, clip(actor, 255))
}

func actorOf(ctx context.Context) string {
	if actor, ok := ctx.Value(actorKey{}).(string); ok {
		return actor
	}
	return defaultActor()
}

var defaultActor = sync.OnceValue(func() string {
	name := os.Getenv("SUDO_USER")
	if account, err := user.Current(); name == "" && err == nil {
		name = account.Username
	}
	host, _ := os.Hostname()
	return clip(name+"@"+host, 255)
})

func (t *tx) note(action Action, task string, k *tick, detail string) {
	t.newEvents = append(t.newEvents, &Event{At: t.clock.time(), Actor: actorOf(t.ctx), Action: action, Task: task, TickID: k.ID, Detail: detail})
}

func (t *tx) saveEvents() error {
	return insertRows(t, `INSERT INTO tickq_events (at, actor, action, task, tick_id, detail) VALUES (?)`, t.newEvents,
		func(e *Event) []any {
			return []any{instantOf(e.At), e.Actor, string(e.Action), e.Task, e.TickID, excerpt(e.Detail)}
		})
}
