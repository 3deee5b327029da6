package producer

import (
	"context"
	"encoding/json"
	"time"

	"github.com/tickq/tickq/store"
)

// Trigger makes a manual tick of a task for now, one for each shard, and returns
// them. With no args they get the task's own.
func Trigger(ctx context.Context, db *store.Store, task string, args json.RawMessage) ([]store.Tick, error) {
	return db.AddTrigger(ctx, task, args, func(task *store.Task, now time.Time) (prev time.Time) {
		if s, _ := ScheduleOf(task); s != nil { // A broken schedule has no time before now.
			prev, _ = s.Prev(now)
		}
		return prev
	})
}
