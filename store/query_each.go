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
	marks, err := selectPer[mark](t, query, items, args)
	byTask := make(map[string]instant, len(marks))
	for _, m := range marks {
		byTask[m.Task] = m.At
	}
	return byTask, err
}
