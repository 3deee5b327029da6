package harness

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/tickq/tickq/store"
)

const (
	plainHandler  = "plain"
	incomeHandler = "income" // A HandleTx handler, whose table has no unique key.

	lease = 2 * time.Second
)

// behaviour is a task's arguments: what its handler does.
type behaviour struct {
	// One in SlowOneIn attempts takes up to Longest. The rest end at once.
	SlowOneIn int
	Longest   time.Duration
	// One in FailOneIn attempts returns an error.
	FailOneIn int
	// Edition tells one edit of a task from the next.
	Edition int
}

// kinds is the mix of policies, by the start of the names of their tasks.
var kinds = []store.Task{
	{Name: "once", CatchUp: store.CatchUpAll},
	{Name: "latest"},
	{Name: "idempotent", CatchUp: store.CatchUpAll, Idempotent: true},
	{Name: "retried", CatchUp: store.CatchUpAll, Retries: 2, Backoff: 20 * time.Millisecond},
	{Name: "allow", CatchUp: store.CatchUpAll, Overlap: store.OverlapAllow},
	{Name: "allow-idempotent", CatchUp: store.CatchUpAll, Overlap: store.OverlapAllow, Idempotent: true},
	{Name: "sharded", CatchUp: store.CatchUpAll, Shards: 4},
	{Name: "after-sharded", CatchUp: store.CatchUpAll, After: "sharded", Idempotent: true},
	{Name: "income", CatchUp: store.CatchUpAll, Handler: incomeHandler, Shards: 2, Retries: 100, Backoff: time.Millisecond},
	{Name: "after-income", CatchUp: store.CatchUpAll, After: "income"},
}

// cheapKinds cost no statements of their own, and slowKinds may be slow: a slow
// transaction would keep SQLite's one write lock from everyone.
var cheapKinds, slowKinds = kinds[:6], kinds[:8]

// mix returns a task of each of the kinds.
func mix(kinds []store.Task, suffix string, every time.Duration, does behaviour) (tasks []*task) {
	for _, kind := range kinds {
		t := &task{Task: kind, every: every}
		t.Name, t.Lease, t.Args = kind.Name+"."+suffix, lease, does.encode()
		if t.Handler == "" {
			t.Handler = plainHandler
		}
		if t.After != "" {
			t.After += "." + suffix
		} else {
			t.Schedule = fmt.Sprintf("@every %ds", every/time.Second)
		}
		tasks = append(tasks, t)
	}
	return tasks
}

func (b behaviour) encode() json.RawMessage {
	text, _ := json.Marshal(b) // It holds only numbers.
	return text
}

// declared is what every node declares: brisk tasks, and slow ones that outlast
// their lease and so are under way when most faults strike.
func declared() []*task {
	return append(
		mix(kinds, "brisk", time.Second, behaviour{SlowOneIn: 2, Longest: 200 * time.Millisecond, FailOneIn: 10}),
		mix(slowKinds, "slow", 4*time.Second, behaviour{SlowOneIn: 1, Longest: 2 * lease, FailOneIn: 10})...)
}

func definitions(tasks []*task) []store.Task {
	list := make([]store.Task, len(tasks))
	for i, t := range tasks {
		list[i] = t.Task
	}
	return list
}
