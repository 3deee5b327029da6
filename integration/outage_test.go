//go:build unix

package integration

import (
	"database/sql"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickq/tickq/integration/proc"
	"github.com/tickq/tickq/integration/relay"
	"github.com/tickq/tickq/integration/testdb"
	"github.com/tickq/tickq/store"
)

func TestAMinuteWithoutTheDatabaseDoublesNothingAndKillsNoProtectedRun(t *testing.T) {
	t.Parallel()
	const outage = time.Minute
	server := testdb.Private(t, "mysql")
	r := newRig(t, server.DB(t))
	nightly := `{schedule: ` + dailyAgo(time.Hour) + `, run: hold}`
	r.tasks("outlasts: "+nightly, "ends: "+nightly)
	r.backdate(2 * time.Hour)
	r.tasks("outlasts: "+nightly, "ends: "+nightly, `steady: {schedule: "@every 1s", catch_up: all, run: mark}`, r.incomeTask())
	nodes := []*proc.Process{r.start("run", "a"), r.start("run", "b")}
	for _, task := range []string{"outlasts", "ends", "steady"} {
		r.awaitMarks(1, "start", task)
	}

	server.Crash()
	nodes = append(nodes, r.launch("run", "latecomer"))
	r.release("ends")
	time.Sleep(outage)
	server.Start()

	back := r.now()
	r.awaitStart("steady", back)
	t.Logf("caught up %v after the server was back", r.now().Sub(back))
	r.awaitStart("steady", back.Add(store.DefaultLease+2*time.Second)) // By then a peer would have given the runs up.
	r.release("outlasts")
	for _, task := range []string{"outlasts", "ends"} {
		if done := r.awaitState(task, store.Done); done.Attempt != 1 || len(r.marks("start", task)) != 1 || len(r.marks("end", task)) != 1 {
			t.Errorf("%s is %+v, want one run that came to its end", task, done)
		}
	}
	r.wantExactIncome(1)
	r.awaitLog(nodes[2], `"working"`)
	r.stop(nodes...)
	r.wantEachOnce(time.Second, "steady")
	for _, p := range nodes {
		if warnings := strings.Count(p.Log(), `"level":"warn"`); p.CPU() > outage/3 || warnings > 30 {
			t.Errorf("%s spun: it used %v of processor time and logged %d warnings", p.Name, p.CPU(), warnings)
		}
	}
}

func TestNodesFollowAFailoverToThePromotedReplica(t *testing.T) {
	t.Parallel()
	flags := []string{"--gtid-mode=ON", "--enforce-gtid-consistency=ON", "--log-bin"}
	primary, replica := testdb.Private(t, "mysql", flags...), testdb.Private(t, "mysql", flags...)
	r, standby := newRig(t, primary.DB(t)), replica.DB(t)
	host, port, err := net.SplitHostPort(primary.Addr)
	r.must(err)
	standby.Exec(t, `CHANGE REPLICATION SOURCE TO SOURCE_HOST = '`+host+`', SOURCE_PORT = `+port+`, SOURCE_USER = 'root', SOURCE_AUTO_POSITION = 1`)
	standby.Exec(t, `START REPLICA`)

	r.tasks(`steady: {schedule: "@every 1s", catch_up: all, lease: 1m, run: mark}`, r.incomeTask())
	link := relay.New(t, r.db.URL)
	a, b := r.start("run", "a", "--db", link.URL), r.start("run", "b", "--db", link.URL)
	r.awaitMarks(2, "start", "steady")

	r.db.Exec(t, `SET GLOBAL super_read_only = ON`)
	var written string
	r.must(r.db.SQL.QueryRow(`SELECT @@gtid_executed`).Scan(&written))
	r.await("the replica to catch up", func() bool { return standby.Int(t, `SELECT GTID_SUBSET(?, @@gtid_executed)`, written) == 1 })
	standby.Exec(t, `STOP REPLICA`)
	standby.Exec(t, `RESET REPLICA ALL`)
	link.Redirect(t, replica.Addr)
	promoted := r.now()

	pool, err := sql.Open("mysql", strings.Replace(r.db.DSN, primary.Addr, replica.Addr, 1))
	r.must(err)
	defer pool.Close()
	r.db, r.opened = &testdb.DB{URL: strings.Replace(r.db.URL, primary.Addr, replica.Addr, 1), SQL: pool}, nil
	r.awaitStart("steady", promoted)
	t.Logf("at work again %v after the promotion", r.now().Sub(promoted))
	r.wantExactIncome(1)
	r.stop(a, b)
	r.wantEachOnce(time.Second, "steady")
	r.wantNoMishap()
}

func TestANodeLeavesSilentConnectionsBehindAndStillStops(t *testing.T) {
	t.Parallel()
	for name, transaction := range map[string]string{"claim": claiming, "finish": finishing} {
		t.Run(name, func(t *testing.T) {
			r := onMySQL(t)
			r.tasks(`steady: {schedule: "@every 1s", catch_up: all, lease: 1m, run: mark}`)
			a, link := r.startRelayed("run", "a", "--stop-timeout", "1s")
			var sprung atomic.Bool
			link.Watch(func(s relay.Statement) relay.Fate {
				if !s.Commits(transaction) || sprung.Swap(true) {
					return relay.Pass
				}
				link.Swallow()
				return relay.SwallowReply
			})
			r.await("the silence", sprung.Load)

			silent := r.now()
			r.awaitStart("steady", silent)
			t.Logf("at work again %v after its connections fell silent", r.now().Sub(silent))
			r.wantEachOnce(time.Second, "steady")
			r.wantNoMishap()

			link.Isolate()
			asked := time.Now()
			r.stop(a)
			t.Logf("stopped in %v with no answer from the database", time.Since(asked))
		})
	}
}
