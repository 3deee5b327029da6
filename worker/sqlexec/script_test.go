package sqlexec

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tickq/tickq/integration/testdb"
	"github.com/tickq/tickq/store"
	"github.com/tickq/tickq/worker/internal/onetick"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

// The fire time's day in Shanghai, and the one before.
var date, dayBefore = onetick.FireTime.AddDate(0, 0, 1).Format(time.DateOnly), onetick.FireTime.Format(time.DateOnly)

// bench is a database with the table t, on which scripts run one after another.
type bench struct {
	*testing.T
	*testdb.DB
	store *store.Store
	runs  int
}

func newBench(t *testing.T, db *testdb.DB) *bench {
	db.Exec(t, `CREATE TABLE t (a INT PRIMARY KEY, b VARCHAR(50))`)
	return &bench{T: t, DB: db, store: db.Open(t)}
}

func (b *bench) start(s Script, task store.Task) *onetick.Run {
	b.Helper()
	b.runs++
	task.Name = fmt.Sprint("script-", b.runs)
	run := onetick.New(b.T, b.store)
	if err := Register(run.Worker, task.Name, s); err != nil {
		b.Fatal(err)
	}
	run.Start(task)
	return run
}

// want runs a script, and checks how its outcome starts and how many rows t has then.
func (b *bench) want(s Script, outcome string, rows int64) *onetick.Run {
	b.Helper()
	run := b.start(s, store.Task{Zone: "Asia/Shanghai", Args: json.RawMessage(`{"a":"'; DROP TABLE t"}`)})
	tick := run.Ended()
	if got, count := string(tick.State)+": "+tick.Reason, b.rows(); !strings.HasPrefix(got, outcome) || count != rows {
		b.Errorf("%s\ngave %q and %d rows, want %q and %d", s.SQL, got, count, outcome, rows)
	}
	return run
}

func (b *bench) wantOutput(run *onetick.Run, want string) {
	b.Helper()
	if got := run.Output(); got != want {
		b.Errorf("the output is %q, want %q", got, want)
	}
}

func (b *bench) rows() int64 { return b.Int(b.T, `SELECT COUNT(*) FROM t`) }

func TestScripts(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		b := newBench(t, db)
		b.wantOutput(b.want(Script{SQL: `
			INSERT INTO t VALUES (1, :fire_time), (2, :date), (3, :prev_date), (4, :args), (5, '12:30;'); -- it's :x
			UPDATE t SET b = :shards + 1 WHERE a = 5 + :shard;
			SELECT b FROM t WHERE :last_done IS NULL ORDER BY a; -- the end`,
		}, "done: 6 rows affected, 5 rows returned", 5), "b\n"+date+" 00:30:00\n"+date+"\nNULL\n{\"a\":\"'; DROP TABLE t\"}\n2\n")

		const failing = "DELETE FROM t WHERE a = 1;\nINSERT INTO t VALUES (2, '')"
		b.want(Script{SQL: failing}, "failed: statement 2, line 2: ", 5)
		b.want(Script{SQL: failing, NoTransaction: true}, "failed: statement 2, line 2: ", 4)
		b.want(Script{SQL: `DROP TABLE t; CREATE TABLE t (a INT); INSERT INTO t VALUES (1)`, NoTransaction: true}, "done: 1 row affected", 1)

		for range 2 { // The second would fail on the first's connection.
			b.want(Script{SQL: `CREATE TEMPORARY TABLE scratch (a INT)`}, "done: ", 1)
		}
		// Where this string ends depends on the database.
		want := map[bool]string{true: "a\n\\\\\n", false: "a\n' AS a -- \n"}[db.Kind == "sqlite"]
		b.wantOutput(b.want(Script{SQL: `SELECT '\' AS a -- ' AS a`}, "done: 1 row returned", 1), want)
	})
}

func TestProcedures(t *testing.T) {
	t.Parallel()
	testdb.EachServer(t, func(t *testing.T, db *testdb.DB) {
		b := newBench(t, db)
		b.want(Script{NoTransaction: true, SQL: `DELIMITER //
			CREATE PROCEDURE report(day DATE) BEGIN SELECT day - INTERVAL 1 DAY AS a; SELECT 2 AS b; END//
			CREATE PROCEDURE breaks() BEGIN INSERT INTO t VALUES (1, ''); SELECT 1; SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'late'; END//
			CREATE PROCEDURE commits() BEGIN INSERT INTO t VALUES (1, ''); COMMIT; END//`}, "done: ", 0)
		b.wantOutput(b.want(Script{SQL: `CALL report(:date)`}, "done: 2 rows returned", 0), "a\n"+dayBefore+"\nb\n2\n")
		b.want(Script{SQL: `CALL breaks()`}, "failed: Error 1644 (45000): late", 0)
		b.want(Script{SQL: `CALL commits()`}, "failed: a statement would end the transaction", 0)
		b.want(Script{SQL: `INSERT INTO t VALUES (1, ''); /*!50000 TRUNCATE t */`}, "failed: a statement would end the transaction", 0)
		b.want(Script{SQL: `INSERT INTO t VALUES (1, ''), (2, ''), (3, ''); SELECT (SELECT a FROM t u WHERE u.a < t.a) FROM t ORDER BY a`},
			"failed: statement 2, line 1: Error 1242", 0)
		b.want(Script{SQL: `OPTIMIZE TABLE missing`, NoTransaction: true}, "failed: Table ", 0)
	})
}

// sleeping returns the connection of a statement of this database that is in SLEEP, or 0.
func (b *bench) sleeping() int64 {
	return b.Int(b.T, `SELECT COALESCE(MAX(id), 0) FROM information_schema.processlist WHERE db = DATABASE() AND state = 'User sleep'`)
}

func TestALostConnectionRerunsATransactionButNothingElse(t *testing.T) {
	t.Parallel()
	testdb.EachServer(t, func(t *testing.T, db *testdb.DB) {
		b := newBench(t, db)
		const script = `INSERT INTO t SELECT COUNT(*), '' FROM t; SELECT SLEEP(IF(:attempt = 1, 600, 0))`
		for i, want := range []store.State{store.Done, store.Lost} {
			run := b.start(Script{SQL: script, NoTransaction: want == store.Lost}, store.Task{})
			testdb.Eventually(t, "the statement", func() bool { return b.sleeping() != 0 })
			db.Exec(t, fmt.Sprint("KILL ", b.sleeping()))
			if tick := run.Ended(); tick.State != want || b.rows() != int64(i+1) {
				t.Errorf("got %+v and %d rows, want %s", tick, b.rows(), want)
			}
		}
	})
}

func TestATimeoutKillsTheStatementBeforeAnyRetry(t *testing.T) {
	t.Parallel()
	testdb.EachServer(t, func(t *testing.T, db *testdb.DB) {
		b := newBench(t, db)
		// The server notices a closed socket during a long SLEEP, but not in a loop of short ones.
		// The named lock is free only if no earlier attempt's connection lives.
		db.Exec(t, `CREATE PROCEDURE slow(attempt INT) BEGIN
			DECLARE step INT DEFAULT 0;
			IF NOT GET_LOCK(DATABASE(), 0) THEN INSERT INTO t VALUES (-1, 'overlap'); END IF;
			WHILE attempt = 1 AND step < 6000 DO DO SLEEP(0.1); SET step = step + 1; END WHILE;
			IF attempt = 1 THEN INSERT INTO t VALUES (1, 'too late'); END IF;
		END`)
		for _, alone := range []bool{false, true} {
			task := store.Task{Timeout: time.Second, Retries: 50, Backoff: time.Millisecond}
			tick := b.start(Script{SQL: `CALL slow(:attempt)`, NoTransaction: alone}, task).Ended()
			if tick.State != store.Done || tick.Attempt < 2 || b.sleeping() != 0 || b.rows() != 0 {
				t.Errorf("got %+v and %d rows; still running: %d", tick, b.rows(), b.sleeping())
			}
			testdb.Eventually(t, "the lock", func() bool { return db.Int(t, `SELECT IS_FREE_LOCK(DATABASE())`) == 1 })
		}
	})
}

func TestATimeoutInterruptsSQLite(t *testing.T) {
	t.Parallel()
	b := newBench(t, testdb.SQLite(t))
	const endless = `INSERT INTO t VALUES (1, ''); WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) `
	for _, end := range []string{`SELECT i FROM n`, `SELECT MAX(i) FROM n`, `INSERT INTO t SELECT MAX(i), '' FROM n`} {
		tick := b.start(Script{SQL: endless + end}, store.Task{Timeout: 200 * time.Millisecond}).Ended()
		if tick.State != store.Failed || !strings.HasPrefix(tick.Reason, "timed out") || b.rows() != 0 {
			t.Errorf("got %+v and %d rows", tick, b.rows())
		}
	}
}
