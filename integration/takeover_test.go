//go:build unix

package integration

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/tickq/tickq/store"
)

func TestAKilledWorkersTickIsLostAndAnotherNodeGoesOn(t *testing.T) {
	onEach(t, func(r *rig) {
		r.tasks(`once: {schedule: "@every 1s", run: hold}`, `again: {idempotent: true, run: hold}`)
		a := r.start("run", "a")
		r.tickq("trigger", "again")
		first := r.awaitMarks(1, "start", "once")[0]
		r.awaitMarks(1, "start", "again")
		r.release("b")
		r.start("run", "b")

		a.Kill()
		killed := r.now()
		lost := r.awaitState("once", store.Lost)
		successor, rerun := r.awaitMarks(2, "start", "once")[1], r.awaitMarks(2, "start", "again")[1]
		r.Logf("after the kill: lost in %v, its successor started in %v, the rerun in %v", lost.FinishedAt.Sub(killed),
			r.awaitState("once", store.Done).StartedAt.Sub(killed), r.awaitState("again", store.Done).StartedAt.Sub(killed))

		if !lost.FireTime.Equal(first.fire) || lost.Node != "a" || lost.Reason == "" {
			r.Errorf("the lost tick is %+v, want that of %+v", lost, first)
		}
		if silent := lost.FinishedAt.Sub(lost.StartedAt.Time); silent < store.DefaultLease {
			r.Errorf("the tick was given up %v after its start, within its lease", silent)
		}
		if successor.node != "b" || !successor.fire.Equal(first.fire.Add(time.Second)) || successor.fence <= first.fence {
			r.Errorf("%+v followed %+v", successor, first)
		}
		if rerun.node != "b" || rerun.attempt != 2 {
			r.Errorf("the rerun is %+v", rerun)
		}
		r.wantNoneTwice("once")
	})
}

func TestAThawedWorkerCannotOpenAGateThatAnotherHolds(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name                 string
		idempotent, finishes bool
		want                 store.State
	}{
		{"its run is stopped", false, false, store.Lost},
		{"its true outcome replaces lost", false, true, store.Done},
		{"its outcome is not that of the next attempt", true, true, store.Running},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := onMySQL(t)
			task := fmt.Sprintf(`work: {schedule: "@every 1s", run: hold, idempotent: %v`, c.idempotent)
			r.write("a.yaml", taskFile(task+`, lease: 3s}`, `errand: {run: mark}`))
			r.tasks(task + `}`)
			a := r.start("run", "a", "-f", "a.yaml")
			r.awaitMarks(1, "start", "work")
			b := r.start("run", "b")
			a.Signal(syscall.SIGSTOP)
			taken := r.awaitMarks(2, "start", "work")[1]
			if c.finishes {
				r.release("a")
				r.awaitMarks(1, "end", "work")
			}

			a.Signal(syscall.SIGCONT)
			r.awaitLog(a, `"took"`) // Its outcome has been to the database.
			r.tickq("trigger", "errand", "--wait")

			if runs := r.marks("start", "work"); len(runs) != 2 || taken.node != b.Name {
				t.Errorf("runs are %+v, want one on each node", runs)
			}
			if fence := r.db.Int(t, "SELECT version * `execute` FROM tickq_gates WHERE task = 'work'"); fence != int64(taken.fence) {
				t.Errorf("the gate is open or has moved on (%d), want it shut at version %d", fence, taken.fence)
			}
			if first := r.ticks("work")[0]; first.State != c.want {
				t.Errorf("the first tick is %+v, want it %s", first, c.want)
			}
		})
	}
}

func TestACutOffWorkerEndsItsRunBeforeAnotherStarts(t *testing.T) {
	r := onMySQL(t)
	r.tasks(`once: {schedule: "@every 1s", run: hold}`, `again: {idempotent: true, run: hold}`)
	_, link := r.startRelayed("run", "a")
	r.tickq("trigger", "again")
	r.awaitMarks(2, "start", "")
	r.start("run", "b")

	link.Isolate()
	for _, task := range []string{"once", "again"} {
		next, stops := r.awaitMarks(2, "start", task)[1], r.marks("stopped", task)
		if len(stops) == 0 || stops[0].line > next.line {
			t.Errorf("%+v started before the cut-off run had stopped: %+v", next, stops)
		}
	}
}

func TestACutOffRunGoesOnWhileNobodyNeedsItsGate(t *testing.T) {
	r := onMySQL(t)
	r.tasks(`nightly: {schedule: ` + dailyAgo(time.Hour) + `, lease: 3s, run: hold}`)
	r.backdate(2 * time.Hour)
	_, link := r.startRelayed("run", "a")
	r.awaitMarks(1, "start", "nightly")
	r.start("run", "b")

	link.Refuse()
	r.awaitState("nightly", store.Lost)
	r.release("nightly")
	r.awaitMarks(1, "end", "nightly")
	link.Heal()

	if done := r.awaitState("nightly", store.Done); done.Attempt != 1 || done.Node != "a" {
		t.Errorf("the tick is %+v, want the outcome of its one attempt", done)
	}
	r.wantNoneTwice("nightly")
}

func TestEveryProcessOfATaskDiesWithItsWorker(t *testing.T) {
	r := onMySQL(t)
	r.tasks(`pipeline: {idempotent: true, lease: 3s, run: 'trap "" TERM HUP PIPE; while sleep 0.1; do echo; done | while read -r _; do mark; done'}`)
	a := r.start("run", "a")
	r.tickq("trigger", "pipeline")
	r.awaitMarks(1, "start", "pipeline")
	r.start("run", "b")

	a.Kill()
	var since []mark // From the first line that the next attempt wrote.
	r.await("the next attempt to have run for a while", func() bool {
		marks := r.marks("start", "pipeline")
		if i := slices.IndexFunc(marks, func(m mark) bool { return m.node == "b" }); i >= 0 {
			since = marks[i:]
		}
		return len(since) >= 10
	})
	if slices.ContainsFunc(since, func(m mark) bool { return m.node == "a" }) {
		t.Errorf("the killed worker's pipeline still writes: %+v", since)
	}
}

func TestATickThatKillsEveryWorkerIsGivenUp(t *testing.T) {
	r := onMySQL(t)
	const losses = 3
	r.tasks(`poison: {idempotent: true, retries: 5, lease: 3s, run: hold}`)
	r.start("producer", "p")
	r.tickq("trigger", "poison")
	for attempt := 1; attempt <= losses; attempt++ {
		w := r.start("worker", fmt.Sprint("w", attempt))
		r.awaitMarks(attempt, "start", "poison")
		w.Kill()
	}

	r.tasks(`poison: {idempotent: true, retries: 5, lease: 3s, run: hold}`, `other: {schedule: "@every 1s", run: mark}`)
	r.start("run", "survivor")
	lost := r.awaitState("poison", store.Lost)
	r.awaitStart("other", r.now())
	if runs := r.marks("start", "poison"); len(runs) != losses || lost.Attempt != losses {
		t.Errorf("%d runs, and the tick is %+v; want it lost for good after %d", len(runs), lost, losses)
	}
	r.wantEachOnce(time.Second, "other")
}
