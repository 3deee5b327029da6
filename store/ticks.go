package store

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"
)

// Filter picks ticks or gaps. Its zero value picks all, newest first.
type Filter struct {
	Task    string
	Handler string
	States  []State
	// Since is inclusive and Until exclusive. Both apply to the fire time.
	Since, Until time.Time
	OldestFirst  bool
	// After goes on from a tick of an earlier list. Only its FireTime and ID count.
	After *Tick
	// Limit is the most to return. Zero means all.
	Limit int
}

// Ticks lists ticks in order of fire time, a page at a time however many there are.
func (s *Store) Ticks(ctx context.Context, f Filter) iter.Seq2[Tick, error] {
	return func(yield func(Tick, error) bool) {
		for sent := 0; f.Limit == 0 || sent < f.Limit; {
			size := 2000
			if f.Limit > 0 {
				size = min(size, f.Limit-sent)
			}
			page, err := s.report(ctx).tickPage(f, size)
			if err != nil {
				yield(Tick{}, fmt.Errorf("list ticks: %w", err))
				return
			}
			for _, k := range page {
				if !yield(k, nil) {
					return
				}
			}
			if len(page) < size {
				return
			}
			sent, f.After = sent+size, &page[size-1]
		}
	}
}

// Collect gathers a list, or stops at its error.
func Collect[T any](list iter.Seq2[T, error]) (items []T, err error) {
	for item, err := range list {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// tickPage merges one query for each state, since each has its own way into the ledger.
func (t *tx) tickPage(f Filter, size int) (page []Tick, err error) {
	holds, err := t.allHolds()
	if err != nil {
		return nil, err
	}
	states := distinct(f.States)
	if len(states) == 0 {
		states = []State{""}
	}
	for _, state := range states {
		rows, err := t.ticksIn(state, f, size, holds)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if k := row.view(holds); state == "" || k.State == state {
				page = append(page, k)
			}
		}
	}
	slices.SortFunc(page, func(a, b Tick) int { return cmp.Or(a.FireTime.Compare(b.FireTime), cmp.Compare(a.ID, b.ID)) })
	if !f.OldestFirst {
		slices.Reverse(page)
	}
	return page[:min(len(page), size)], nil
}

func (t *tx) ticksIn(state State, f Filter, size int, holds map[int64]*hold) ([]*listedTick, error) {
	where, args := f.conditions()
	index, order := "by_fire_time", "fire_time %[1]s, id %[1]s"
	if f.Task != "" { // The shards of a fire time are inserted in order, so this is the same order.
		index, order = "one_per_due_time", "fire_time %[1]s, shard %[1]s"
	}
	switch state {
	case "":
	case Running:
		return selectIn[listedTick](t, `SELECT `+listedTickColumns+` FROM tickq_ticks FORCE INDEX (PRIMARY) WHERE `+where+` AND id IN (?)`,
			slices.Collect(maps.Keys(holds)), args...)
	case Done:
		where += ` AND state = 'done'`
	case Pending:
		oldest, err := t.oldestPending(f.Task)
		if err != nil {
			return nil, err
		}
		where, args, size = where+` AND state = 'pending' AND fire_time >= ?`, append(args, oldest), size+len(holds)
	default:
		index, order = "by_flag", "fire_time %[1]s, id %[1]s"
		where, args = where+` AND flag = ?`, append(args, string(state))
	}
	direction := "DESC"
	if f.OldestFirst {
		direction = "ASC"
	}
	// The ids come first, so that a sort moves only those.
	return selectRows[listedTick](t, `SELECT `+listedTickColumns+` FROM (
		  SELECT id AS picked FROM tickq_ticks FORCE INDEX (`+index+`) WHERE `+where+` ORDER BY `+fmt.Sprintf(order, direction)+` LIMIT ?
		) page STRAIGHT_JOIN tickq_ticks ON id = picked`, append(args, size)...)
}

func (f Filter) conditions() (where string, args []any) {
	conditions := []string{"TRUE"}
	add := func(condition string, values ...any) {
		conditions, args = append(conditions, condition), append(args, values...)
	}
	if f.Task != "" {
		add(`task = ?`, f.Task)
	}
	if f.Handler != "" {
		add(`0 < (SELECT COUNT(*) FROM tickq_tasks t WHERE t.name = task AND t.handler = ?)`, f.Handler)
	}
	if !f.Since.IsZero() {
		add(`fire_time >= ?`, instantOf(f.Since))
	}
	if !f.Until.IsZero() {
		add(`fire_time < ?`, instantOf(f.Until))
	}
	if f.After != nil {
		at := instantOf(f.After.FireTime)
		if f.OldestFirst {
			add(`fire_time >= ? AND (fire_time > ? OR id > ?)`, at, at, f.After.ID)
		} else {
			add(`fire_time <= ? AND (fire_time < ? OR id < ?)`, at, at, f.After.ID)
		}
	}
	return strings.Join(conditions, " AND "), args
}

// oldestPending bounds a search for pending ticks, whose state has no index.
func (t *tx) oldestPending(task string) (instant, error) {
	return selectValue[instant](t, `SELECT COALESCE(MIN(at), ?) FROM (
		  SELECT MIN(line_start) AS at FROM tickq_gates WHERE line_start <= line_end AND ? IN ('', task)
		  UNION ALL SELECT MIN(fire_time) FROM tickq_ticks WHERE flag = 'extra' AND ? IN ('', task)
		  UNION ALL SELECT MIN(k.fire_time) FROM tickq_ready r STRAIGHT_JOIN tickq_ticks k ON k.id = r.tick_id WHERE ? IN ('', k.task)
		) bounds`, never, task, task, task)
}

// Gaps lists the gaps that reach into the filter's span, newest first unless it says otherwise.
func (s *Store) Gaps(ctx context.Context, f Filter) ([]Gap, error) {
	where, args := Filter{Task: f.Task, Handler: f.Handler}.conditions()
	order := ` ORDER BY last_fire DESC`
	if f.OldestFirst {
		order = ` ORDER BY last_fire`
	}
	if f.Limit > 0 {
		order += ` LIMIT ` + literal(f.Limit)
	}
	rows, err := selectRows[gapRow](s.report(ctx), `SELECT `+gapColumns+` FROM tickq_gaps
		WHERE `+where+` AND last_fire >= ? AND first_fire < ?`+order, append(args, instantOf(f.Since), orNever(f.Until))...)
	if err != nil {
		return nil, fmt.Errorf("list gaps: %w", err)
	}
	return project(rows, (*gapRow).public), nil
}
