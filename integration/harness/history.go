package harness

import (
	"fmt"
	"time"

	"github.com/tickq/tickq/store"
)

// micros is an instant in microseconds since the Unix epoch. The nodes, the
// harness and the server share one machine, and so one clock.
type micros int64

const forever micros = 1 << 62

func now() micros { return micros(time.Now().UnixMicro()) }

func (m micros) add(d time.Duration) micros { return m + micros(d.Microseconds()) }

func (m micros) String() string {
	return time.UnixMicro(int64(m)).UTC().Format("01-02T15:04:05.999999")
}

// span is the time after from, up to and including through.
type span struct{ from, through micros }

func (s span) has(at micros) bool { return s.from < at && at <= s.through }

// history is all that the checker knows of a run.
type history struct {
	// These come from the harness. Every tick due by until had the time to end.
	tasks map[string]*task
	until micros
	// These come from the tasks and their processes, not from tickq.
	runs   []*run
	income map[key]int
	stalls map[string][]span // When each node was frozen, or got no processor.
	// These are tickq's own records.
	ticks []*tick
	gaps  map[string][]gap
}

// task is a definition, with what the harness knows of its life.
type task struct {
	store.Task
	// every is the interval of its schedule, or of its leader's.
	every time.Duration
	// surely and maybe are when it existed. They differ by how long the calls took
	// that stored and deleted it.
	surely, maybe []span
}

func (t *task) transactional() bool { return t.Handler == incomeHandler }
func (t *task) rerunnable() bool    { return t.Idempotent || t.transactional() }
func (t *task) shards() int         { return max(t.Shards, 1) }

type key struct {
	task  string
	fire  micros
	shard int
}

func (k key) String() string { return fmt.Sprintf("%s/%v/%d", k.task, k.fire, k.shard) }

// run is one call of a handler.
type run struct {
	key
	node    string
	attempt int
	fence   int64
	// A run that was killed ends with its process.
	start, end micros
	ending     ending
}

func (r *run) String() string {
	return fmt.Sprintf("[%v attempt %d, fence %d, on %s from %v to %v, %s]", r.key, r.attempt, r.fence, r.node, r.start, r.end, r.ending)
}

// ending is how a handler returned, if it did.
type ending string

const (
	succeeded ending = "succeeded"
	errored   ending = "errored"
	stopped   ending = "stopped" // Its context ended.
	killed    ending = "killed"
)

// tick is a row of the ledger.
type tick struct {
	key
	state   store.State
	cause   store.Cause
	attempt int
	node    string
	reason  string
	// lost lists the attempts on record as lost.
	lost []int
}

func (k *tick) String() string {
	return fmt.Sprintf("[%v is %s after attempt %d on %q: %q]", k.key, k.state, k.attempt, k.node, k.reason)
}

type gap struct {
	first, last micros
	count       int
	reason      store.GapReason
}
