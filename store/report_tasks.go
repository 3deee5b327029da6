package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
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
	// LastFire is the newest fire time that is accounted for. It may lie a little ahead.
	LastFire time.Time
	// Problem says why producers cannot make its ticks, if they cannot.
	Problem string
}

func (r *taskRow) record() TaskRecord {
	return TaskRecord{r.revision.Revision, r.Origin == stored, r.ProducedThrough.time(), r.PrunedThrough.time(), r.LastFire.time(), r.Broken}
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

// TaskNames returns the names of all tasks but the removed ones, in order.
func (s *Store) TaskNames(ctx context.Context) ([]string, error) {
	names, err := selectColumn[string](s.report(ctx), `SELECT name FROM tickq_tasks WHERE origin <> 'removed' ORDER BY name`)
	if err != nil {
		return nil, fmt.Errorf("list tasks: %w", err)
	}
	return names, nil
}

// Histories returns the revisions of several tasks, each task's oldest first.
func (s *Store) Histories(ctx context.Context, tasks []string) (map[string][]Revision, error) {
	rows, err := selectIn[revisionRow](s.report(ctx), `SELECT `+revisionColumns+` FROM tickq_revisions FORCE INDEX (revisions_by_task)
		WHERE task IN (?) ORDER BY task, id`, tasks)
	if err != nil {
		return nil, fmt.Errorf("read revisions: %w", err)
	}
	revisions := project(decodeRevisions(rows), func(r *revision) Revision { return r.Revision })
	return groupBy(revisions, func(r Revision) string { return r.Task.Name }), nil
}

// Outranked names those of the tasks that Declare would leave as they are, because
// a live producer declares a newer definition.
func (s *Store) Outranked(ctx context.Context, tasks []Task) (map[string]bool, error) {
	t := s.report(ctx)
	sightings, err := t.sightings(tasks)
	if err == nil {
		err = t.readClock()
	}
	var rivals map[string]int64
	if err == nil {
		rivals, err = t.newestDeclared(project(tasks, func(t Task) string { return t.Name }), 0)
	}
	if err != nil {
		return nil, fmt.Errorf("compare definitions: %w", err)
	}
	outranked := map[string]bool{}
	for name, mine := range sightings {
		outranked[name] = mine < rivals[name]
	}
	return outranked, nil
}

// Tasks returns those of the named tasks that exist or did, in order of name.
func (s *Store) Tasks(ctx context.Context, names []string) ([]TaskRecord, error) {
	rows, err := s.report(ctx).loadTasks(names, unlocked)
	if err != nil {
		return nil, fmt.Errorf("read tasks: %w", err)
	}
	return project(rows, (*taskRow).record), nil
}

// Zones returns at least one zone, and among them that of every task.
func (s *Store) Zones(ctx context.Context) ([]*time.Location, error) {
	// The last match counts, since a task's arguments come first and may have such a key too.
	const key = `"zone":"`
	tails, err := selectColumn[string](s.report(ctx), `SELECT DISTINCT CASE WHEN INSTR(definition, '`+key+`') = 0 THEN ''
		ELSE SUBSTR(definition, INSTR(definition, '`+key+`')) END FROM tickq_revisions`)
	if err != nil {
		return nil, fmt.Errorf("list zones: %w", err)
	}
	zones := map[string]*time.Location{}
	for _, tail := range tails {
		parts := strings.Split(tail, key)
		name, _, _ := strings.Cut(parts[len(parts)-1], `"`)
		zone, err := (&Task{Zone: name}).Location()
		if err != nil || strings.Count(tail, "}") > 1 {
			zones["UTC"] = time.UTC // The task is broken, or the key may be an argument's.
		}
		if err == nil {
			zones[zone.String()] = zone
		}
	}
	if len(zones) == 0 {
		return []*time.Location{time.UTC}, nil
	}
	return slices.Collect(maps.Values(zones)), nil
}
