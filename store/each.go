package store

import (
	"slices"
	"strings"
)

// selectEach is selectRows once for each item, in few statements. It is for ranges
// and limits that differ by task: as a join, the server would walk each task's
// whole history.
func selectEach[R, T any](t *tx, query string, items []T, args func(T) []any) (found []*R, err error) {
	const most = 100 // SQLite allows 500 parts.
	for chunk := range slices.Chunk(items, most) {
		parts := slices.Repeat([]string{`SELECT * FROM (` + query + `) part`}, len(chunk))
		rows, err := selectRows[R](t, strings.Join(parts, ` UNION ALL `), slices.Concat(project(chunk, args)...)...)
		if err != nil {
			return nil, err
		}
		found = append(found, rows...)
	}
	return found, nil
}

// mark is an instant of one task.
type mark struct {
	Task string  `db:"task"`
	At   instant `db:"at"`
}

// selectMarks is selectEach for a query that gives each task at most one mark.
func selectMarks[T any](t *tx, query string, items []T, args func(T) []any) (map[string]instant, error) {
	marks, err := selectEach[mark](t, query, items, args)
	byTask := make(map[string]instant, len(marks))
	for _, m := range marks {
		byTask[m.Task] = m.At
	}
	return byTask, err
}
