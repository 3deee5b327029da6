package store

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
