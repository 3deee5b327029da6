//go:build unix

package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tickq/tickq/integration/testdb"
)

// TestThreeBadDays is the story of docs/operations.md.
func TestThreeBadDays(t *testing.T) {
	t.Parallel()
	testdb.EachServer(t, func(t *testing.T, db *testdb.DB) {
		last := time.Now().UTC().Add(-6 * time.Hour).Truncate(time.Hour) // No fire time comes during the test.
		vars := []string{"SCHEDULE=" + last.Format("0 15 * * *")}
		for day := 1; day <= 4; day++ {
			vars = append(vars, fmt.Sprintf("DAY%d=%s", day, last.AddDate(0, 0, day-4).Format(time.DateOnly)))
		}
		params := scriptParams(t, "testdata/staged/three-bad-days.txtar", db.URL, vars)
		params.Cmds["tomorrow"] = func(ts *testscript.TestScript, _ bool, _ []string) { ageByADay(fatalIn{t, ts}, db) }
		testscript.Run(t, params)
	})
}

// ageByADay moves every stored instant a day back, which to a daily task is a day
// that passed with no node running.
func ageByADay(t testing.TB, db *testdb.DB) {
	const day = 24 * time.Hour
	rows, err := db.SQL.Query(`SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND data_type = 'bigint'`)
	if err != nil {
		t.Fatalf("list columns: %v", err)
	}
	defer rows.Close()
	for rows.Next() {
		var table, column string
		if err := rows.Scan(&table, &column); err != nil {
			t.Fatalf("list columns: %v", err)
		}
		db.Exec(t, fmt.Sprintf(`UPDATE %s SET %s = %[2]s - ? WHERE %[2]s BETWEEN ? AND ? ORDER BY %[2]s`, table, column),
			day.Microseconds(), time.Now().Add(-30*day).UnixMicro(), time.Now().Add(30*day).UnixMicro())
	}
	if err := rows.Err(); err != nil {
		t.Fatalf("list columns: %v", err)
	}
}
