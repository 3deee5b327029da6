package store

import (
	"cmp"
	"maps"
	"slices"
)

// The ledger has no index on state or handler, since every tick would pay for it.
// A search goes by what does narrow it down, and never through all of history.

// spot is a tick's place in the order of a list.
type spot struct {
	ID       int64   `db:"id"`
	FireTime instant `db:"fire_time"`
}

// stretch is a part of one task's ledger.
type stretch struct {
	Task  string  `db:"task"`
	First instant `db:"first_fire"`
	Last  instant `db:"last_fire"`
}

// lineColumns make a stretch of a gate's line.
const lineColumns = `task, line_start AS first_fire, line_end AS last_fire`

// joinLines gives each task one stretch that holds the lines of all its shards.
func joinLines(lines []*stretch) (joined []*stretch) {
	byTask := map[string]*stretch{}
	for _, line := range lines {
		if all := byTask[line.Task]; all != nil {
			all.First, all.Last = min(all.First, line.First), max(all.Last, line.Last)
		} else {
			byTask[line.Task], joined = line, append(joined, line)
		}
	}
	return joined
}

// search finds the first ticks that a filter and a state pick.
type search struct {
	*tx
	Filter
	state State
	size  int
	// found is in order, and no longer than size.
	found []*spot
}

func (s *search) run(holds map[int64]*hold) error {
	if s.state == Running {
		where := s.conditions()
		return s.keep(selectIn[spot](s.tx, `SELECT id, fire_time FROM tickq_ticks FORCE INDEX (PRIMARY)
			WHERE `+where.sql+` AND state = 'pending' AND id IN (?)`, slices.Collect(maps.Keys(holds)), where.args...))
	}
	if s.state == Pending {
		s.size += len(holds) // The ledger counts those as pending too.
	}
	common := s.state == "" || s.state == Done
	switch {
	case common && s.Task != "":
		return s.scan("one_per_due_time", s.inState())
	case common && s.Handler == "":
		return s.scan("by_fire_time", s.inState())
	case s.Task == "":
		if err := s.probe(min(40*s.size, 10_000)); err != nil || len(s.found) == s.size {
			return err
		}
	}
	switch s.state {
	case "", Done:
		return s.byHandler()
	case Pending:
		return s.waiting()
	case Failed:
		if err := s.scan("by_flag", `flag = 'resolved'`); err != nil {
			return err
		}
	}
	return s.scan("by_flag", `flag = `+s.quotedState())
}

// quotedState is safe to write into a statement, since Filter.check has seen it.
func (s *search) quotedState() string { return `'` + string(s.state) + `'` }

func (s *search) inState() string {
	if s.state == "" {
		return `TRUE`
	}
	return `state = ` + s.quotedState()
}

func (s *search) direction() string {
	if s.OldestFirst {
		return "ASC"
	}
	return "DESC"
}

// query looks no further than the last of what is found already, once that is a full page.
func (s *search) query(f Filter, index, condition string) clause {
	if len(s.found) == s.size {
		f = f.upTo(s.found[s.size-1].FireTime)
	}
	where, tie := f.conditions(), "id"
	if index == "one_per_due_time" { // The shards of a fire time are inserted in order, so this is the same order.
		tie = "shard"
	}
	return clause{`SELECT id, fire_time FROM tickq_ticks FORCE INDEX (` + index + `) WHERE ` + where.sql + ` AND ` + condition +
		` ORDER BY fire_time ` + s.direction() + `, ` + tie + ` ` + s.direction() + ` LIMIT ` + literal(s.size), where.args}
}

// upTo ends the list with a fire time.
func (f Filter) upTo(end instant) Filter {
	if f.OldestFirst {
		return f.between(0, end)
	}
	return f.between(end, never)
}

func (s *search) scan(index, condition string) error {
	q := s.query(s.Filter, index, condition)
	return s.keep(selectRows[spot](s.tx, q.sql, q.args...))
}

func (s *search) keep(more []*spot, err error) error {
	s.add(more)
	return err
}

func (s *search) add(more []*spot) {
	s.found = append(s.found, more...)
	slices.SortFunc(s.found, func(a, b *spot) int {
		return s.directed(cmp.Or(cmp.Compare(a.FireTime, b.FireTime), cmp.Compare(a.ID, b.ID)))
	})
	s.found = slices.CompactFunc(s.found, func(a, b *spot) bool { return a.ID == b.ID })
	s.found = s.found[:min(len(s.found), s.size)]
}

// probe reads a little of the ledger in order. That fills the page wherever matches
// are dense, which is just where the other ways would have much to sort.
func (s *search) probe(rows int) error {
	span := Filter{Since: s.Since, Until: s.Until, After: s.After, OldestFirst: s.OldestFirst}.conditions()
	end, err := selectValue[instant](s.tx, `SELECT fire_time FROM tickq_ticks FORCE INDEX (by_fire_time) WHERE `+span.sql+`
		ORDER BY fire_time `+s.direction()+` LIMIT 1 OFFSET ?`, append(span.args, rows)...)
	if err != nil || end == 0 {
		return err
	}
	q := s.query(s.upTo(end), "by_fire_time", s.inState())
	return s.keep(selectRows[spot](s.tx, q.sql, q.args...))
}

func (s *search) byHandler() error {
	tasks, err := selectRows[stretch](s.tx, `SELECT name AS task, 0 AS first_fire, ? AS last_fire FROM tickq_tasks WHERE handler = ?`, never, s.Handler)
	if err == nil && len(tasks) > queriesPerStatement {
		const rowsPerQuery = 20 // Reading so many in order costs about as much as asking for one task's.
		if err := s.probe(rowsPerQuery * len(tasks)); err != nil || len(s.found) == s.size {
			return err
		}
	}
	return s.within(tasks, err)
}

// waiting looks in the three places where ticks wait: among extras, in ready, and in gates' lines.
func (s *search) waiting() error {
	if err := s.scan("by_flag", `flag = 'extra'`); err != nil {
		return err
	}
	where := s.conditions()
	err := s.keep(selectRows[spot](s.tx, `SELECT id, fire_time FROM tickq_ready STRAIGHT_JOIN tickq_ticks ON id = tick_id
		WHERE `+where.sql+` ORDER BY fire_time `+s.direction()+`, id `+s.direction()+` LIMIT ?`, append(where.args, s.size)...))
	if err != nil {
		return err
	}
	// A line of one tick is all in ready, unless an extra has taken its turn.
	tasks := Filter{Task: s.Task, Handler: s.Handler}.conditions()
	lines, err := selectRows[stretch](s.tx, `SELECT `+lineColumns+` FROM tickq_gates
		WHERE (line_start < line_end OR line_start = line_end AND has_extras) AND `+tasks.sql, tasks.args...)
	return s.within(joinLines(lines), err)
}

// within searches stretches, the most promising first, until the rest lie beyond a full page.
func (s *search) within(stretches []*stretch, err error) error {
	near := func(r *stretch) instant {
		if s.OldestFirst {
			return r.First
		}
		return r.Last
	}
	slices.SortFunc(stretches, func(a, b *stretch) int { return s.directed(cmp.Compare(near(a), near(b))) })
	for stretches := range slices.Chunk(stretches, queriesPerStatement) {
		if err != nil || len(s.found) == s.size && s.directed(cmp.Compare(near(stretches[0]), s.found[s.size-1].FireTime)) > 0 {
			break
		}
		err = s.keep(selectEach[spot](s.tx, stretches, func(r *stretch) clause {
			f := s.between(r.First, r.Last)
			f.Task, f.Handler = r.Task, ""
			return s.query(f, "one_per_due_time", s.inState())
		}))
	}
	return err
}
