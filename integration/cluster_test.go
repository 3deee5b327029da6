//go:build unix

package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickq/tickq/integration/proc"
	"github.com/tickq/tickq/store"
)

func TestNodesStartedTogetherShareTheWorkAndRunEachDueTimeOnce(t *testing.T) {
	onEach(t, func(r *rig) {
		names, lines := numbered(6, `{schedule: "@every 1s", catch_up: all, run: mark; sleep 0.3}`)
		r.tasks(lines...)
		nodes := []*proc.Process{r.launch("producer", "p1"), r.launch("producer", "p2")}
		workers := []string{"w1", "w2", "w3"}
		for _, name := range workers {
			nodes = append(nodes, r.launch("worker", name, "--concurrency", "2"))
		}
		for _, name := range workers {
			r.await(name+" to get work", func() bool {
				return slices.ContainsFunc(r.marks("start", ""), func(m mark) bool { return m.node == name })
			})
		}
		for _, name := range names {
			r.awaitMarks(4, "start", name)
		}
		r.awaitLog(nodes[0], `"producing"`)
		r.awaitLog(nodes[1], `"producing"`)
		r.stop(nodes...)
		r.wantEachOnce(time.Second, names...)
		r.wantNoMishap()
	})
}

// Runs that never end make throughput a count: as many are under way as there are slots.
func TestEachWorkerAddsItsSlotsToTheThroughput(t *testing.T) {
	r := onMySQL(t)
	_, lines := numbered(8, `{schedule: "@every 1s", run: hold}`)
	r.tasks(lines...)
	r.start("producer", "p")
	for workers := 1; workers <= 3; workers++ {
		r.start("worker", fmt.Sprint("w", workers), "--concurrency", "2")
		r.awaitMarks(2*workers, "start", "")
		time.Sleep(time.Second) // Time enough to take too many.
		if running := len(r.marks("start", "")); running != 2*workers {
			t.Fatalf("%d workers with two slots each run %d ticks at once", workers, running)
		}
	}
}

func TestTwoNodesCreditEachUserOnceADay(t *testing.T) {
	onEach(t, func(r *rig) {
		const users, days = 3, 30
		r.db.Exec(r, `CREATE TABLE accounts (id INT NOT NULL)`)
		r.db.Exec(r, `INSERT INTO accounts VALUES (1), (2), (3)`)
		r.db.Exec(r, `CREATE TABLE credits (user_id INT NOT NULL, day DATE NOT NULL)`)
		r.tasks(`income: {schedule: ` + dailyAgo(time.Hour) + `, catch_up: all, sql: "INSERT INTO credits SELECT id, :date FROM accounts"}`)
		r.backdate(days * 24 * time.Hour)

		a, b := r.launch("run", "a"), r.launch("run", "b")
		r.await("a month to be caught up", func() bool { return len(r.ticks("income", store.Done)) >= days })
		r.awaitLog(a, `"working"`)
		r.awaitLog(b, `"working"`)
		r.stop(a, b)
		all := r.db.Int(r, `SELECT COUNT(*) FROM credits`)
		distinct := r.db.Int(r, `SELECT COUNT(*) FROM (SELECT DISTINCT user_id, day FROM credits) d`)
		if all != users*days || distinct != all {
			r.Errorf("%d credits, %d of them distinct, want %d", all, distinct, users*days)
		}
	})
}

func TestReplayRunsAFailedTickOnceWithItsOwnFireTime(t *testing.T) {
	onEach(t, func(r *rig) {
		r.tasks(`sync: {schedule: ` + dailyAgo(time.Hour) + `, run: 'mark; echo "try $TICKQ_ATTEMPT"; test -e release.sync'}`)
		r.backdate(2 * time.Hour)
		a, b := r.start("run", "a"), r.start("run", "b")
		failed := r.awaitState("sync", store.Failed)

		r.release("sync")
		r.tickq("replay", "--failed")
		r.awaitState("sync", store.Done)
		r.tickq("replay", "--failed")
		r.stop(a, b)

		runs := r.marks("start", "sync")
		if len(runs) != 2 || runs[1].attempt != 2 || !runs[0].fire.Equal(failed.FireTime) || !runs[1].fire.Equal(failed.FireTime) {
			r.Errorf("runs are %+v, want two for %v", runs, failed.FireTime)
		}
		if logs := r.tickq("logs", fmt.Sprint(failed.ID)); !strings.Contains(logs, "try 1") || !strings.Contains(logs, "try 2") {
			r.Errorf("logs lack an attempt:\n%s", logs)
		}
	})
}

func TestStaggeredAndRestartedNodesKeepToOneGrid(t *testing.T) {
	r := onMySQL(t)
	r.tasks(`beat: {schedule: "@every 2s", run: mark}`)
	var nodes []*proc.Process
	for _, name := range []string{"a", "b", "c"} {
		nodes = append(nodes, r.start("run", name))
		time.Sleep(600 * time.Millisecond)
	}
	for i, old := range nodes {
		r.stop(old)
		nodes[i] = r.start("run", old.Name)
		r.awaitStart("beat", r.now())
	}
	r.stop(nodes...)
	r.wantEachOnce(2*time.Second, "beat")
}

func TestRestartsOfTheOnlyNodeLoseAndDoubleNothing(t *testing.T) {
	onEach(t, func(r *rig) {
		const every = 4 * time.Second
		r.tasks(`beat: {schedule: "@every 4s", run: mark}`)
		for restarts := 0; len(r.marks("start", "beat")) < 4; restarts++ {
			only := r.start("run", "only")
			time.Sleep(every / 3)
			r.stop(only)
			if restarts == 1 {
				time.Sleep(every + time.Second) // Down across a fire time.
			} else if restarts > 50 {
				r.Fatal("the task does not run")
			}
		}
		r.wantEachOnce(every, "beat")
	})
}
