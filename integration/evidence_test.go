//go:build unix

package integration

import (
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// mark is a line that a task wrote, with the scripts in testdata/bin or by calling
// the rig's endpoint. Their order in the file is the order in which things happened.
type mark struct {
	word, task, node string
	fire             time.Time
	attempt, fence   int
	line             int
}

// marks returns those with the word, of one task or with "" of all.
func (r *rig) marks(word, task string) (marks []mark) {
	r.Helper()
	text, _ := os.ReadFile(filepath.Join(r.dir, "marks")) // It is missing until a task has run.
	lines := strings.Split(string(text), "\n")
	for i, line := range lines[:len(lines)-1] {
		if !strings.HasPrefix(line, word+" "+task) {
			continue
		}
		m, fire := mark{line: i}, ""
		_, err := fmt.Sscan(line, &m.word, &m.task, &fire, &m.attempt, &m.fence, &m.node)
		r.must(err)
		m.fire, err = time.Parse(time.RFC3339Nano, fire)
		r.must(err)
		if task == "" || m.task == task {
			marks = append(marks, m)
		}
	}
	return marks
}

// awaitMarks waits until there are at least n.
func (r *rig) awaitMarks(n int, word, task string) (marks []mark) {
	r.Helper()
	r.await(fmt.Sprintf("%d %q marks of task %q", n, word, task), func() bool {
		marks = r.marks(word, task)
		return len(marks) >= n
	})
	return marks
}

// awaitStart waits for the task to start with a fire time after the given one.
func (r *rig) awaitStart(task string, after time.Time) {
	r.Helper()
	r.awaitFireTime(task, after, func() []time.Time { return fireTimes(r.marks("start", task)) })
}

// awaitFireTime waits for as long as the task keeps advancing, since a slow machine falls far behind.
func (r *rig) awaitFireTime(task string, after time.Time, ran func() []time.Time) (fires []time.Time) {
	r.Helper()
	for newest := (time.Time{}); !newest.After(after); newest = slices.MaxFunc(fires, time.Time.Compare) {
		r.await(fmt.Sprintf("%s to go on from %v towards %v", task, newest, after), func() bool {
			fires = ran()
			return slices.ContainsFunc(fires, newest.Before)
		})
	}
	return fires
}

// release lets the hold script end, for a task or on a node.
func (r *rig) release(taskOrNode string) { r.write("release."+taskOrNode, "") }

// endpoint returns the keys of an HTTP task that leaves a start mark. It costs far less than a command.
func (r *rig) endpoint() string {
	file, err := os.OpenFile(filepath.Join(r.dir, "marks"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	r.must(err)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		get := func(name string) string { return request.Header.Get("Tickq-" + name) }
		if _, err := fmt.Fprintln(file, "start", get("Task"), get("Fire-Time"), get("Attempt"), get("Fence"), "-"); err != nil {
			r.Error(err)
		}
	}))
	r.Cleanup(func() {
		server.Close()
		_ = file.Close()
	})
	return fmt.Sprintf("http: {url: %q}", server.URL)
}

func fireTimes(marks []mark) (fires []time.Time) {
	for _, m := range marks {
		fires = append(fires, m.fire)
	}
	return fires
}

// wantEachOnce wants every due time of the tasks, from their declaration to their
// latest run, to have started once and in order.
func (r *rig) wantEachOnce(every time.Duration, tasks ...string) {
	r.Helper()
	byTask := map[string][]mark{}
	for _, m := range r.marks("start", "") {
		byTask[m.task] = append(byTask[m.task], m)
	}
	for _, task := range tasks {
		r.wantGrid(task, r.revisions(task)[0].Since, every, fireTimes(byTask[task]))
	}
}

func (r *rig) wantGrid(task string, after time.Time, every time.Duration, fires []time.Time) {
	r.Helper()
	if len(fires) == 0 {
		r.Fatalf("%s never ran", task)
	}
	step := int64(every.Seconds())
	for i, fire := range fires {
		if want := time.Unix((after.Unix()/step+1+int64(i))*step, 0).UTC(); !fire.Equal(want) {
			r.Fatalf("run %d of %s had the fire time %v, want %v", i+1, task, fire, want)
		}
	}
}

func (r *rig) wantNoneTwice(task string) {
	r.Helper()
	seen := map[time.Time]bool{}
	for _, m := range r.marks("start", task) {
		if seen[m.fire] {
			r.Errorf("%s started twice for %v", task, m.fire)
		}
		seen[m.fire] = true
	}
}

// incomeTask creates a table with no unique key, and returns a task that adds a
// row to it for each second and shard.
func (r *rig) incomeTask(moreKeys ...string) string {
	r.db.Exec(r, `CREATE TABLE income (fire_time DATETIME NOT NULL, shard INT NOT NULL)`)
	keys := append(moreKeys, `schedule: "@every 1s", catch_up: all, sql: "INSERT INTO income VALUES (:fire_time, :shard)"`)
	return "income: {" + strings.Join(keys, ", ") + "}"
}

// credited returns the fire times in the income table, for one shard.
func (r *rig) credited(shard int) (fires []time.Time) {
	r.Helper()
	for _, text := range r.values(`SELECT CAST(fire_time AS CHAR) FROM income WHERE shard = ? ORDER BY fire_time`, shard) {
		fire, err := time.Parse(time.DateTime, text)
		r.must(err)
		fires = append(fires, fire)
	}
	return fires
}

// wantExactIncome waits until each shard is past the present, and wants one row for each second.
func (r *rig) wantExactIncome(shards int) {
	r.Helper()
	now := r.now()
	for shard := range shards {
		fires := r.awaitFireTime("income", now, func() []time.Time { return r.credited(shard) })
		r.wantGrid("income", r.revisions("income")[0].Since, time.Second, fires)
	}
}

// values returns a query's values as text, row by row.
func (r *rig) values(query string, args ...any) (values []string) {
	r.Helper()
	rows, err := r.db.SQL.Query(query, args...)
	r.must(err)
	defer rows.Close()
	columns, err := rows.Columns()
	r.must(err)
	for rows.Next() {
		row := make([]any, len(columns))
		for i := range row {
			row[i] = new(sql.NullString)
		}
		r.must(rows.Scan(row...))
		for _, value := range row {
			values = append(values, value.(*sql.NullString).String)
		}
	}
	r.must(rows.Err())
	return values
}
