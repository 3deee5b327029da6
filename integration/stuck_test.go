//go:build unix

package integration

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tickq/tickq/integration/relay"
	"github.com/tickq/tickq/store"
	"github.com/tickq/tickq/worker"
)

// A statement by which each of a node's transactions is known.
const (
	producing = "INSERT INTO tickq_ticks"
	claiming  = "INSERT INTO tickq_claims"
	finishing = "STRAIGHT_JOIN tickq_claims"
	handling  = "XA START"
)

// saboteur gives each kind of statement each of its fates, once.
type saboteur struct {
	fates []relay.Fate
	// handlersOnly spares the connections that no handler has used.
	handlersOnly bool

	mu     sync.Mutex
	lent   map[int]bool
	struck map[string]int
	// commits counts the strikes at each transaction's commit.
	commits map[string]int
	last    time.Time
}

func newSaboteur(fates ...relay.Fate) *saboteur {
	return &saboteur{fates: fates, lent: map[int]bool{}, struck: map[string]int{}, commits: map[string]int{}}
}

// upToValues matches a statement's start, which is the same whatever its rows.
var upToValues = regexp.MustCompile(`^[^0-9'(]*(\([a-z_, ]+\))?`)

func (b *saboteur) decide(s relay.Statement) relay.Fate {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lent[s.Conn] = b.lent[s.Conn] || strings.Contains(s.Text, "GET_LOCK")
	if b.handlersOnly && !b.lent[s.Conn] {
		return relay.Pass
	}
	// One statement is a different kind in each transaction, which its first table tells.
	kind, commit := upToValues.FindString(s.Text), ""
	if i := slices.IndexFunc(s.Before, func(text string) bool { return strings.Contains(text, "tickq_") }); i >= 0 {
		kind += " after " + upToValues.FindString(s.Before[i])
	}
	for _, transaction := range []string{producing, claiming, finishing, handling} {
		if s.Commits(transaction) {
			commit = transaction
		}
	}
	if kind += commit; b.lent[s.Conn] {
		kind += " for a handler"
	}
	n := b.struck[kind]
	if n == len(b.fates) {
		return relay.Pass
	}
	b.struck[kind]++
	b.commits[commit]++
	b.last = time.Now()
	return b.fates[n]
}

// spent reports that these commits have met every fate, and that nothing new has come for a while.
func (b *saboteur) spent(transactions ...string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return time.Since(b.last) > 2*time.Second && !slices.ContainsFunc(transactions, func(t string) bool { return b.commits[t] < len(b.fates) })
}

func (b *saboteur) kinds() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Sorted(maps.Keys(b.struck))
}

func TestAConnectionCutAtAnyStatementLosesAndDoublesNothing(t *testing.T) {
	onEachServer(t, func(r *rig) {
		const shards = 8 // Each cut of its transaction doubles a shard's pause, so spread them.
		r.tasks(`plain: {schedule: "@every 1s", catch_up: all, lease: 1m, run: mark}`, r.incomeTask("shards: 8, lease: 1m"))
		a, link := r.startRelayed("run", "a")
		b := newSaboteur(relay.Cut, relay.CutReply)
		link.Watch(b.decide)
		for _, transaction := range []string{producing, claiming, finishing, handling} {
			r.await("cuts at the commit after "+transaction, func() bool { return b.spent(transaction) })
		}
		r.Logf("cut before and after %d kinds of statement", len(b.kinds()))

		r.awaitStart("plain", r.now())
		r.wantExactIncome(shards)
		r.stop(a)
		r.wantEachOnce(time.Second, "plain")
		r.wantNoMishap()
		if running := r.ticks("", store.Running); len(running) > 0 {
			r.Errorf("still running: %+v", running)
		}
	})
}

func TestAHandlersConnectionGoingSilentAtAnyStatementStallsNoTick(t *testing.T) {
	r := onMySQL(t)
	const shards = 16
	// Only a timeout can tell the handler's own statement from a slow one.
	r.tasks(r.incomeTask("shards: 16, timeout: 5s, retries: 20, backoff: 100ms"))
	a, link := r.startRelayed("run", "a", "--concurrency", "16")
	b := newSaboteur(relay.Swallow, relay.SwallowReply)
	b.handlersOnly = true
	link.Watch(b.decide)
	r.await("silence at the commit", func() bool { return b.spent(handling) })
	t.Logf("silence at %q", b.kinds())

	r.wantExactIncome(shards)
	r.stop(a)
	r.wantNoMishap()
}

func TestANodeFrozenInATransactionHoldsUpOnlyItsRowsAndNotForEver(t *testing.T) {
	t.Parallel()
	for name, transaction := range map[string]string{"produce": producing, "claim": claiming, "finish": finishing, "handler": handling} {
		t.Run(name, func(t *testing.T) {
			r := onMySQL(t)
			income := r.incomeTask()
			r.write("frozen.yaml", taskFile(income))
			r.tasks(income, `other: {schedule: "@every 1s", run: mark}`)
			frozen, link := r.startRelayed("run", "frozen", "-f", "frozen.yaml")
			// The survivor is slow at first, so that the other node wins the transaction.
			survivor, slow := r.startRelayed("run", "survivor")
			slow.Delay(30 * time.Millisecond)
			var sprung atomic.Bool
			link.Watch(func(s relay.Statement) relay.Fate {
				if !s.Commits(transaction) {
					return relay.Pass
				}
				frozen.Signal(syscall.SIGSTOP)
				sprung.Store(true)
				return relay.Swallow
			})
			r.await("the freeze", sprung.Load)
			slow.Heal()

			froze := r.now()
			r.awaitStart("other", froze.Add(time.Second))
			t.Logf("the other task ran its next fire time but one %v after the freeze", r.now().Sub(froze))
			r.await("the task to go on", func() bool {
				return r.db.Int(t, `SELECT COUNT(*) FROM income WHERE fire_time > ?`, froze.Add(6*time.Second).Format(time.DateTime)) > 0
			})
			t.Logf("the frozen node's task had caught up %v after the freeze", r.now().Sub(froze))
			r.wantExactIncome(1)
			r.wantEachOnce(time.Second, "other")
			if transaction == claiming {
				r.awaitLog(survivor, "locked by another node")
			}
		})
	}
}

func TestHandlersThatIgnoreCancellationShowAsStuckAndBlockNeitherPeersNorShutdown(t *testing.T) {
	r := onMySQL(t)
	r.tasks(`deaf: {schedule: "@every 1s", shards: 2, timeout: 100ms, run: "false"}`, `other: {schedule: "@every 1s", run: mark}`)
	w := worker.New(r.store(), worker.Config{Name: "clogged", Slots: 2, StopTimeout: 100 * time.Millisecond})
	var deaf atomic.Int32
	w.Handle("deaf", func(context.Context, worker.Tick) error {
		deaf.Add(1)
		<-t.Context().Done()
		return nil
	})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		if err := w.Run(ctx); err != nil {
			t.Error(err)
		}
	}()
	r.start("producer", "p")
	r.await("both slots to be taken", func() bool { return deaf.Load() == 2 })
	w.Handle("other", func(context.Context, worker.Tick) error {
		t.Error("a worker with no free slot ran a tick")
		return nil
	})

	r.write("other.yaml", taskFile(`other: {schedule: "@every 1s", run: mark}`))
	r.start("worker", "healthy", "-f", "other.yaml")
	r.await("status to name the node", func() bool { return strings.Contains(r.status(), "node clogged has 2 handlers") })
	r.awaitStart("other", r.now())
	r.wantEachOnce(time.Second, "other")

	stop()
	r.await("the worker to stop", func() bool { return isClosed(returned) })
	if lost := r.ticks("deaf", store.Lost); len(lost) != 2 {
		t.Errorf("lost ticks are %+v, want the two that never returned", lost)
	}
}
