package store

import (
	"cmp"
	"slices"
	"strings"
)

// Statements that write many rows at once. What a batch costs the server sets
// how many ticks a second tickq runs.

// statement collects SQL and its arguments. Numbers go straight into the text,
// which is quicker than binding them; users' text is always bound.
type statement struct {
	args []any
	size int
}

func (s *statement) value(v any) string {
	switch v := v.(type) {
	case int:
		return literal(v)
	case int64:
		return literal(v)
	case instant:
		return literal(v)
	case bool:
		if v {
			return "1"
		}
		return "0"
	case string:
		s.size += len(v)
	case []byte:
		if len(v) == 0 {
			return "NULL"
		}
		s.size += len(v)
	}
	s.args = append(s.args, v)
	return "?"
}

// maxStatementSize keeps a statement, escapes and all, under the smallest
// max_allowed_packet in common use, 4 MiB.
const maxStatementSize = 1 << 20

// insertRows runs query with its "VALUES (?)" replaced by one tuple for each row.
func insertRows[T any](t *tx, query string, rows []T, values func(T) []any) error {
	before, after, _ := strings.Cut(query, "VALUES (?)")
	for len(rows) > 0 {
		var s statement
		var list string
		list, rows = tuples(&s, rows, values)
		if _, err := t.exec(before+"VALUES "+list+after, s.args...); err != nil {
			return err
		}
	}
	return nil
}

// selectByKey is selectRows for a query whose "IN (?)" takes one tuple for each item.
func selectByKey[R, T any](t *tx, query string, items []T, key func(T) []any) (found []*R, err error) {
	before, after, _ := strings.Cut(query, "IN (?)")
	for len(items) > 0 {
		var s statement
		var list string
		list, items = tuples(&s, items, key)
		rows, err := selectRows[R](t, before+"IN ("+t.tuples(list)+")"+after, s.args...)
		if err != nil {
			return nil, err
		}
		found = append(found, rows...)
	}
	return found, nil
}

// tuples writes as many rows as fit in one statement.
func tuples[T any](s *statement, rows []T, values func(T) []any) (list string, rest []T) {
	var parts []string
	for ; len(rows) > 0 && len(parts) < chunkSize && s.size < maxStatementSize; rows = rows[1:] {
		parts = append(parts, "("+strings.Join(project(values(rows[0]), s.value), ",")+")")
	}
	return strings.Join(parts, ","), rows
}

// column writes one assignment of an UPDATE for rows sorted by id, or nothing.
type column[T any] func(u *update, rows []T) string

// update is one UPDATE of the rows with these ids.
type update struct {
	statement
	*dialect
	ids []string
}

// set is a column that takes its value from each row.
func set[T any, V comparable](name string, get func(T) V) column[T] {
	return func(u *update, rows []T) string { return name + " = " + perRow(u, rows, get) }
}

// perRow is an expression for each row's value. Neighbours mostly have the same,
// and a run of them costs the server no more than one.
func perRow[T any, V comparable](u *update, rows []T, get func(T) V) string {
	var starts, values []string
	var last V
	for i, row := range rows {
		if value := get(row); i == 0 || value != last {
			starts, values, last = append(starts, u.ids[i]), append(values, u.value(value)), value
		}
	}
	if len(values) == 1 {
		return values[0]
	}
	return u.pick(starts, values)
}

// updateRows writes columns of rows in a table whose key is id.
func updateRows[T any](t *tx, table string, rows []T, id func(T) int64, columns ...column[T]) error {
	rows = slices.SortedFunc(slices.Values(rows), func(a, b T) int { return cmp.Compare(id(a), id(b)) })
	rows = slices.CompactFunc(rows, func(a, b T) bool { return id(a) == id(b) })
	for chunk := range slices.Chunk(rows, chunkSize) {
		u := &update{dialect: t.dialect, ids: project(chunk, func(row T) string { return literal(id(row)) })}
		assignments := project(columns, func(c column[T]) string { return c(u, chunk) })
		assignments = slices.DeleteFunc(assignments, func(a string) bool { return a == "" })
		where := idsIn(project(chunk, id))
		if t.foreign { // Under the caller's REPEATABLE READ, a range would lock the gap after it.
			where = "id IN (" + strings.Join(u.ids, ",") + ")"
		}
		query := "UPDATE " + table + " FORCE INDEX (PRIMARY) SET " + strings.Join(assignments, ", ") + " WHERE " + where
		if _, err := t.exec(query, u.args...); err != nil {
			return err
		}
	}
	return nil
}

// idsIn is a condition for sorted, distinct ids. Ticks that are due together mostly
// have consecutive ones, and the server reads a range much faster than a list.
//
// A locking read looks at the row after a range, so use it only where that cannot
// wait: in an UPDATE, or with SKIP LOCKED.
func idsIn(ids []int64) string {
	const shortestMeanRun, mostRuns = 12, 24 // Each row is compared with every range.
	var ranges []string
	for first, i := 0, 1; i <= len(ids); i++ {
		if i < len(ids) && ids[i] == ids[i-1]+1 {
			continue
		}
		ranges, first = append(ranges, "id BETWEEN "+literal(ids[first])+" AND "+literal(ids[i-1])), i
		if len(ranges) > min(len(ids)/shortestMeanRun, mostRuns) {
			return "id IN (" + strings.Join(project(ids, literal), ",") + ")"
		}
	}
	return "(" + strings.Join(ranges, " OR ") + ")"
}

// selectIDs is selectIn for a query with "id IN (?)" that waits for no lock.
func selectIDs[T any](t *tx, query string, ids []int64) (found []*T, err error) {
	for chunk := range slices.Chunk(distinct(ids), chunkSize) {
		rows, err := selectRows[T](t, strings.Replace(query, "id IN (?)", idsIn(chunk), 1))
		if err != nil {
			return nil, err
		}
		found = append(found, rows...)
	}
	return found, nil
}

// deleteIDs deletes rows from a table whose key is id.
func (t *tx) deleteIDs(table string, ids []int64) error {
	keys := project(distinct(ids), func(id int64) string { return "[" + literal(id) + "]" })
	return t.deleteByKey(table, []string{"id"}, keys, "TRUE")
}

// deleteByKey deletes the rows whose keys are given as JSON arrays.
func (t *tx) deleteByKey(table string, key, keys []string, condition string, args ...any) error {
	query := t.deleteKeys(table, key, condition)
	for chunk := range slices.Chunk(keys, chunkSize) {
		if _, err := t.exec(query, append([]any{"[" + strings.Join(chunk, ",") + "]"}, args...)...); err != nil {
			return err
		}
	}
	return nil
}
