package producer

import (
	"fmt"
	"slices"
	"time"

	"github.com/tickq/tickq/store"
)

// Verdict is what became of a due time.
type Verdict string

// The verdicts.
const (
	DoneOnce         Verdict = "done"
	Covered          Verdict = "covered"  // Under once_per, its period went to another tick, which is done.
	DoneAfterRetries Verdict = "retried"  // It took retries or replays.
	Resolved         Verdict = "resolved" // It is done on a person's word.
	Pending          Verdict = "pending"
	Running          Verdict = "running"
	Forced           Verdict = "forced" // It was done, and then run again.
	Pruned           Verdict = "pruned" // Its history is gone.
	Skipped          Verdict = "skipped"
	Cancelled        Verdict = "cancelled"
	Failed           Verdict = "failed"
	Lost             Verdict = "lost"
	Missing          Verdict = "missing" // Neither a tick nor a gap accounts for it.
)

// Verdicts lists every Verdict, from the best to the worst.
var Verdicts = []Verdict{DoneOnce, Covered, DoneAfterRetries, Resolved, Pending, Running, Forced, Pruned, Skipped, Cancelled, Failed, Lost, Missing}

func (v Verdict) worseThan(other Verdict) bool {
	return slices.Index(Verdicts, v) > slices.Index(Verdicts, other)
}

func (v Verdict) doneOnce() bool {
	return v == DoneOnce || v == Covered || v == DoneAfterRetries || v == Resolved
}

func (v Verdict) done() bool { return v.doneOnce() || v == Forced }

func (v Verdict) unfinished() bool { return v == Pending || v == Running }

// DueTime is the account of one fire time of one task. Of several shards, the worst speaks for all.
type DueTime struct {
	Task     string    `json:"task"`
	FireTime time.Time `json:"fire_time"`
	Verdict  Verdict   `json:"verdict"`
	// OK is set if it was done once, or is only just due and under way.
	OK bool `json:"ok"`
	// Tick is the tick that the verdict rests on, if any. For Covered it is the one that has the period.
	Tick   int64  `json:"tick,omitempty"`
	Reason string `json:"reason,omitempty"`

	// absence says why it has no tick of its own, if it has none.
	absence absence
}

// absence is a store.GapReason, or one of these.
type absence string

const (
	unreached    absence = "no producer has reached it"
	awaitsLeader absence = "its leader is not done"
	unaccounted  absence = "it has no tick, and lies in no gap"
	wasPruned    absence = "its history was pruned"
)

func verdictOf(k *store.Trace) Verdict {
	switch {
	case k.State != store.Done:
		return Verdict(k.State)
	case k.Forced:
		return Forced
	case k.Resolved:
		return Resolved
	case k.Attempt > 1:
		return DoneAfterRetries
	}
	return DoneOnce
}

// shardSet gathers the ticks of one fire time.
type shardSet struct {
	DueTime
	seen, want int
	hasLast    bool
}

func (s *shardSet) add(k *store.Trace) {
	if v := verdictOf(k); s.seen == 0 || v != s.Verdict && v.worseThan(s.Verdict) {
		s.DueTime = DueTime{Task: k.Task, FireTime: k.FireTime, Verdict: v, Tick: k.ID, Reason: k.Reason}
	}
	s.seen, s.want, s.hasLast = s.seen+1, k.Shards, s.hasLast || k.Shard == k.Shards-1
}

// lack says which ticks the fire time should have and has not. The shard numbers
// of an every_node task have holes where nodes were away, but never end in one.
func (s *shardSet) lack(task *store.Task) string {
	if s.seen >= s.want || task.EveryNode && s.hasLast {
		return ""
	}
	return fmt.Sprintf("only %d of its %d shards have a tick", s.seen, s.want)
}
