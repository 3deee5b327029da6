package store

import (
	"context"
	"database/sql"
	"slices"
	"strconv"
	"strings"

	"github.com/jmoiron/sqlx"
)

// chunkSize is the most rows or keys in one statement. At 1,000 MariaDB turns an
// IN list into a join, which locks other rows.
const chunkSize = 900

// exec runs a statement and returns how many rows it changed.
func (t *tx) exec(query string, args ...any) (int64, error) {
	ctx, cancel := context.WithTimeout(t.ctx, t.timeout)
	defer cancel()
	result, err := t.session.ExecContext(ctx, t.translate(query), args...)
	if err != nil {
		return 0, t.explain(err)
	}
	return result.RowsAffected()
}

func (t *tx) succeeds(statement string) bool {
	_, err := t.exec(statement)
	return err == nil
}

// query runs a statement and lets read consume its rows.
func (t *tx) query(query string, args []any, read func(*sql.Rows) error) error {
	ctx, cancel := context.WithTimeout(t.ctx, t.timeout)
	defer cancel()
	rows, err := t.session.QueryContext(ctx, t.translate(query), args...)
	if err != nil {
		return t.explain(err)
	}
	defer func() { _ = rows.Close() }()
	if err = read(rows); err == nil {
		err = rows.Err()
	}
	return t.explain(err)
}

// selectRows scans every row into a struct, by its db tags.
func selectRows[T any](t *tx, query string, args ...any) (found []*T, err error) {
	err = t.query(query, args, func(rows *sql.Rows) error { return sqlx.StructScan(rows, &found) })
	return found, err
}

// selectColumn scans a result of one column.
func selectColumn[T any](t *tx, query string, args ...any) (found []T, err error) {
	err = t.query(query, args, func(rows *sql.Rows) error {
		for rows.Next() {
			var value T
			if err := rows.Scan(&value); err != nil {
				return err
			}
			found = append(found, value)
		}
		return nil
	})
	return found, err
}

// selectValue scans a result of one column and one row. No row gives the zero value.
func selectValue[T any](t *tx, query string, args ...any) (value T, err error) {
	found, err := selectColumn[T](t, query, args...)
	if len(found) > 0 {
		value = found[0]
	}
	return value, err
}

// key is what an IN list holds.
type key interface{ int64 | string }

// eachChunk fills the query's "IN (?)" with the distinct keys, in order and a
// chunk at a time. Any other placeholders come before it, and take args.
func eachChunk[K key](query string, keys []K, args []any, run func(query string, args []any) error) error {
	before, after, _ := strings.Cut(query, "IN (?)")
	for chunk := range slices.Chunk(distinct(keys), chunkSize) {
		var list string
		args := slices.Clip(args)
		switch chunk := any(chunk).(type) {
		case []int64:
			list = strings.Join(project(chunk, literal), ",")
		case []string:
			list = placeholders(len(chunk))
			args = append(args, project(chunk, func(name string) any { return name })...)
		}
		if err := run(before+"IN ("+list+")"+after, args); err != nil {
			return err
		}
	}
	return nil
}

// selectIn is selectRows for a query with "IN (?)". No keys, no statement.
func selectIn[T any, K key](t *tx, query string, keys []K, args ...any) (found []*T, err error) {
	err = eachChunk(query, keys, args, func(query string, args []any) error {
		rows, err := selectRows[T](t, query, args...)
		found = append(found, rows...)
		return err
	})
	return found, err
}

// selectColumnIn is selectColumn for a query with "IN (?)".
func selectColumnIn[T any, K key](t *tx, query string, keys []K, args ...any) (found []T, err error) {
	err = eachChunk(query, keys, args, func(query string, args []any) error {
		values, err := selectColumn[T](t, query, args...)
		found = append(found, values...)
		return err
	})
	return found, err
}

// execIn is exec for a statement with "IN (?)".
func execIn[K key](t *tx, query string, keys []K, args ...any) error {
	return eachChunk(query, keys, args, func(query string, args []any) error {
		_, err := t.exec(query, args...)
		return err
	})
}

func literal[N ~int64 | ~int](n N) string { return strconv.FormatInt(int64(n), 10) }

func placeholders(n int) string { return strings.TrimSuffix(strings.Repeat("?,", n), ",") }
