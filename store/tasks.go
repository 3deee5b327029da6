package store

import (
	"context"
	"fmt"
	"time"
)

// TaskRecord is a task as the database has it.
type TaskRecord struct {
	// Revision is the one in force. Its Action is Removed for a removed task.
	Revision
	// Stored is set for a task from PutTask, which needs no declarer.
	Stored bool
	// Every fire time up to ProducedThrough is a tick or lies in a gap. Ticks up
	// to PrunedThrough may have been deleted.
	ProducedThrough, PrunedThrough time.Time
	// Problem says why producers cannot make its ticks, if they cannot.
	Problem string
}

func (r *taskRow) record() TaskRecord {
	return TaskRecord{r.revision.Revision, r.Origin == stored, r.ProducedThrough.time(), r.PrunedThrough.time(), r.Broken}
}

// TaskFilter picks a page of tasks. Its zero value picks the first 1,000.
type TaskFilter struct {
	// Prefix picks the names that start with it.
	Prefix  string
	Handler string
	// After goes on from the last name of an earlier page.
	After string
	// Limit is the size of the page. Default: 1,000.
	Limit int
	// Removed includes removed tasks.
	Removed bool
}

// ListTasks returns a page of tasks in order of name. A short page is the last.
func (s *Store) ListTasks(ctx context.Context, f TaskFilter) ([]TaskRecord, error) {
	if f.Limit <= 0 {
		f.Limit = 1000
	}
	t := s.report(ctx)
	rows, err := t.withRevisions(selectRows[taskRow](t, `SELECT `+taskColumns+` FROM tickq_tasks
		WHERE name > ? AND name >= ? AND name < ? AND ? IN ('', handler) AND (? OR origin <> 'removed') ORDER BY name LIMIT ?`,
		f.After, f.Prefix, f.Prefix+"\U0010FFFF", f.Handler, f.Removed, f.Limit))
	if err != nil {
		return nil, fmt.Errorf("list tasks: %w", err)
	}
	return project(rows, (*taskRow).record), nil
}

// Task returns one task, also if it was removed.
func (s *Store) Task(ctx context.Context, name string) (TaskRecord, error) {
	rows, err := s.report(ctx).loadTasks([]string{name}, unlocked)
	if err != nil {
		return TaskRecord{}, fmt.Errorf("read task %.140q: %w", name, err)
	}
	if len(rows) == 0 {
		return TaskRecord{}, noTask(name)
	}
	return rows[0].record(), nil
}
