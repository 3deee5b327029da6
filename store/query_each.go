package store

import (
	"slices"
	"strings"
)

// queriesPerStatement is well under SQLite's limit on the parts of a UNION.
const queriesPerStatement = 100

// selectEach runs a small query for each item, many to a statement. With its own
// constants each gets an index range, which a join or a subquery would not.
func selectEach[R, T any](t *tx, items []T, query func(T) clause) ([]*R, error) {
	return selectUnion[R](t, items, func(item T) clause {
		q := query(item)
		return clause{`SELECT * FROM (` + q.sql + `) part`, q.args}
	})
}

// selectUnion is selectEach for queries with no ORDER BY or LIMIT of their own.
func selectUnion[R, T any](t *tx, items []T, query func(T) clause) (found []*R, err error) {
	for items := range slices.Chunk(items, queriesPerStatement) {
		var parts []string
		var args []any
		for _, q := range project(items, query) {
			parts, args = append(parts, q.sql), append(args, q.args...)
		}
		rows, err := selectRows[R](t, strings.Join(parts, " UNION ALL "), args...)
		if err != nil {
			return nil, err
		}
		found = append(found, rows...)
	}
	return found, nil
}

// selectPer is selectEach for a query whose text is the same for every item.
func selectPer[R, T any](t *tx, query string, items []T, args func(T) []any) ([]*R, error) {
	return selectEach[R](t, items, func(item T) clause { return clause{query, args(item)} })
}

// mark is an instant of one task.
type mark struct {
	Task string  `db:"task"`
	At   instant `db:"at"`
}

// selectMarks is selectPer for a query that gives each task at most one mark.
func selectMarks[T any](t *tx, query string, items []T, args func(T) []any) (map[string]instant, error) {
	return marksByTask(selectPer[mark](t, query, items, args))
}

func marksByTask(marks []*mark, err error) (map[string]instant, error) {
	byTask := make(map[string]instant, len(marks))
	for _, m := range marks {
		byTask[m.Task] = m.At
	}
	return byTask, err
}

// ledgerEnd is the order that puts a task's oldest or newest tick first.
type ledgerEnd string

const (
	oldestEnd ledgerEnd = `k.task, k.fire_time, k.shard`
	newestEnd ledgerEnd = `k.task DESC, k.fire_time DESC, k.shard DESC`
)

// endOfLedgerSQL gives a column of the tick at one end, or 0, for a row of tickq_tasks t.
// It reads one index entry. MIN or MAX here would read all of the task's, and a
// column outside the index has InnoDB fetch whole rows ahead.
func endOfLedgerSQL(column string, end ledgerEnd) string {
	return `COALESCE((SELECT k.` + column + ` FROM tickq_ticks k FORCE INDEX (one_per_due_time)
		WHERE k.task = t.name ORDER BY ` + string(end) + ` LIMIT 1), 0)`
}

// fireTimesAt gives each task's fire time at one end of its ledger, or 0.
func (t *tx) fireTimesAt(end ledgerEnd, names []string) (map[string]instant, error) {
	return marksByTask(selectIn[mark](t, `SELECT name AS task, `+endOfLedgerSQL("fire_time", end)+` AS at FROM tickq_tasks t WHERE name IN (?)`, names))
}
