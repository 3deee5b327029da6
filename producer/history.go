package producer

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tickq/tickq/store"
)

// history is a task with all that it has been.
type history struct {
	store.TaskRecord
	revisions []store.Revision
	// line has its own fire times and, while it ran after another task, that task's.
	line timeline
	// broken says why the fire times under the revision in force are unknown.
	broken error
}

// archive reads histories, each once.
type archive struct {
	db        *store.Store
	histories map[string]*history
}

func newArchive(db *store.Store) *archive { return &archive{db, map[string]*history{}} }

// one reads a task, also if it was removed.
func (a *archive) one(ctx context.Context, name string) (*history, error) {
	if h := a.histories[name]; h != nil {
		return h, nil
	}
	record, err := a.db.Task(ctx, name)
	if err != nil {
		return nil, err
	}
	revisions, err := a.db.Revisions(ctx, name)
	if err != nil {
		return nil, err
	}
	h := a.add(record, revisions)
	return h, a.inherit(ctx, h)
}

// all reads every task, in order of name.
func (a *archive) all(ctx context.Context) (all []*history, err error) {
	err = eachTaskPage(ctx, a.db, store.TaskFilter{Removed: true}, func(records []store.TaskRecord) error {
		names := make([]string, len(records))
		for i, r := range records {
			names[i] = r.Task.Name
		}
		revisions, err := a.db.Histories(ctx, names)
		for _, r := range records {
			if len(revisions[r.Task.Name]) > 0 {
				all = append(all, a.add(r, revisions[r.Task.Name]))
			}
		}
		return err
	})
	for i := 0; i < len(all) && err == nil; i++ {
		err = a.inherit(ctx, all[i])
	}
	return all, err
}

func eachTaskPage(ctx context.Context, db *store.Store, f store.TaskFilter, each func([]store.TaskRecord) error) error {
	for f.Limit = 2000; ; {
		page, err := db.ListTasks(ctx, f)
		if err != nil {
			return err
		}
		if err := each(page); err != nil || len(page) < f.Limit {
			return err
		}
		f.After = page[len(page)-1].Task.Name
	}
}

func (a *archive) add(record store.TaskRecord, revisions []store.Revision) *history {
	h := &history{TaskRecord: record, revisions: revisions}
	h.line, h.broken = newTimeline(revisions)
	a.histories[record.Task.Name] = h
	return h
}

// inherit adds to a task's line the fire times of the tasks that it ran after.
func (a *archive) inherit(ctx context.Context, h *history) error {
	end := store.Forever
	for _, r := range slices.Backward(h.revisions) {
		if r.Task.After != "" && r.Action != store.Removed {
			leading, err := a.leaderLine(ctx, r.Task.After, r.Since, end, map[string]bool{h.Task.Name: true})
			if err != nil {
				return err
			}
			h.line = append(h.line, leading...)
		}
		end = earlier(end, r.Since)
	}
	slices.SortStableFunc(h.line, func(a, b span) int { return a.from.Compare(b.from) })
	return nil
}

// leaderLine gives a leader's fire times after from, through through, wherever up its chain they arise.
func (a *archive) leaderLine(ctx context.Context, name string, from, through time.Time, chain map[string]bool) (line timeline, err error) {
	if chain[name] || !from.Before(through) {
		return nil, nil
	}
	chain[name] = true
	defer delete(chain, name)
	var revisions []store.Revision
	if h := a.histories[name]; h != nil {
		revisions = h.revisions
	} else if revisions, err = a.db.Revisions(ctx, name); errors.Is(err, store.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	own, _ := newTimeline(revisions) // A broken leader is reported under its own name.
	for _, s := range own {
		if s.from, s.through = later(s.from, from), earlier(s.through, through); s.from.Before(s.through) {
			line = append(line, s)
		}
	}
	for _, r := range slices.Backward(revisions) {
		if r.Task.After != "" && r.Action != store.Removed {
			more, err := a.leaderLine(ctx, r.Task.After, later(from, r.Since), through, chain)
			if err != nil {
				return nil, err
			}
			line = append(line, more...)
		}
		through = earlier(through, r.Since)
	}
	return line, nil
}

// revisionAt returns the revision that governs a fire time, or the first for a time before any.
func (h *history) revisionAt(at time.Time) *store.Revision {
	for i := len(h.revisions) - 1; i > 0; i-- {
		if h.revisions[i].Since.Before(at) {
			return &h.revisions[i]
		}
	}
	return &h.revisions[0]
}

func (h *history) created() time.Time { return h.revisions[0].Since }

func (h *history) zone() *time.Location { return h.Task.LocationOrUTC() }

// fromTheBeginning is the line with the first revision's schedule in force since ever.
func (h *history) fromTheBeginning() timeline {
	first := &h.revisions[0].Task
	s, _ := ScheduleOf(first) // One that is broken has no fire times.
	if s == nil {
		return h.line
	}
	return append(timeline{{from: time.Unix(0, 0), through: h.created(), task: first, schedule: s}}, h.line...)
}
