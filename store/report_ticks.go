package store

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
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
		if err := f.check(); err != nil {
			yield(Tick{}, fmt.Errorf("list ticks: %w", err))
			return
		}
		f := f // The list may be ranged over again.
		for left := cmp.Or(f.Limit, math.MaxInt); left > 0; {
			page, next, err := s.report(ctx).tickPage(f, min(left, 2000))
			if err != nil {
				yield(Tick{}, fmt.Errorf("list ticks: %w", err))
				return
			}
			for _, k := range page {
				if !yield(k, nil) {
					return
				}
			}
			if next == nil {
				return
			}
			left, f.After = left-len(page), next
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

// tickPage merges one search for each state, since each has its own way into the ledger.
func (t *tx) tickPage(f Filter, size int) (page []Tick, next *Tick, err error) {
	holds, err := t.allHolds()
	if err != nil {
		return nil, nil, err
	}
	states := distinct(f.States)
	if len(states) == 0 {
		states = []State{""}
	}
	merged := search{Filter: f, size: size}
	for _, state := range states {
		s := search{tx: t, Filter: f, state: state, size: size}
		if err := s.run(holds); err != nil {
			return nil, nil, err
		}
		merged.add(filter(s.found, func(k *spot) bool { return state != Pending || holds[k.ID] == nil }))
	}
	if len(merged.found) == size {
		next = &Tick{ID: merged.found[size-1].ID, FireTime: merged.found[size-1].FireTime.time()}
	}
	page, err = t.viewTicks(project(merged.found, func(k *spot) int64 { return k.ID }), holds)
	page = filter(page, func(k Tick) bool { return len(f.States) == 0 || slices.Contains(states, k.State) }) // Some have moved on.
	slices.SortFunc(page, f.compare)
	return page, next, err
}

func (f Filter) compare(a, b Tick) int {
	return f.directed(cmp.Or(a.FireTime.Compare(b.FireTime), cmp.Compare(a.ID, b.ID)))
}

// directed turns a comparison by age into one by place in the list.
func (f Filter) directed(order int) int {
	if f.OldestFirst {
		return order
	}
	return -order
}

func (f Filter) check() error {
	for _, state := range f.States {
		if !slices.Contains(States, state) {
			return Errorf(ErrInvalid, "%.40q is no state: the states are %v", state, States)
		}
	}
	if f.Limit < 0 {
		return Errorf(ErrInvalid, "the limit %d is negative", f.Limit)
	}
	return nil
}

// between narrows the span to the fire times from first to last. Given two bounds
// on one side, SQLite would seek by either.
func (f Filter) between(first, last instant) Filter {
	if first > instantOf(f.Since) {
		f.Since = first.time()
	}
	if last+1 < orNever(f.Until) {
		f.Until = (last + 1).time()
	}
	return f
}

func (f Filter) conditions() clause {
	conditions := []clause{{sql: "TRUE"}}
	add := func(condition string, values ...any) { conditions = append(conditions, clause{condition, values}) }
	if f.Task != "" {
		add(`task = ?`, f.Task)
	}
	if f.Handler != "" {
		add(`0 < (SELECT COUNT(*) FROM tickq_tasks t WHERE t.name = task AND t.handler = ?)`, f.Handler)
	}
	if f.After != nil {
		if at := instantOf(f.After.FireTime); f.OldestFirst {
			f = f.between(at, never)
			add(`(fire_time > ? OR id > ?)`, at, f.After.ID)
		} else {
			f = f.between(0, at)
			add(`(fire_time < ? OR id < ?)`, at, f.After.ID)
		}
	}
	if !f.Since.IsZero() {
		add(`fire_time >= ?`, instantOf(f.Since))
	}
	if !f.Until.IsZero() {
		add(`fire_time < ?`, instantOf(f.Until))
	}
	return joinClauses("AND", conditions...)
}

// Gaps lists the gaps that reach into the filter's span, newest first unless it says otherwise.
func (s *Store) Gaps(ctx context.Context, f Filter) ([]Gap, error) {
	where := Filter{Task: f.Task, Handler: f.Handler}.conditions()
	order := ` ORDER BY last_fire DESC`
	if f.OldestFirst {
		order = ` ORDER BY last_fire`
	}
	if f.Limit > 0 {
		order += ` LIMIT ` + literal(f.Limit)
	}
	rows, err := selectRows[gapRow](s.report(ctx), `SELECT `+gapColumns+` FROM tickq_gaps
		WHERE `+where.sql+` AND last_fire >= ? AND first_fire < ?`+order, append(where.args, instantOf(f.Since), orNever(f.Until))...)
	if err != nil {
		return nil, fmt.Errorf("list gaps: %w", err)
	}
	return project(rows, (*gapRow).public), nil
}
