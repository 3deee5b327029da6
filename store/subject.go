package store

// subject is a tick that a person acts on, locked together with its gate.
type subject struct {
	gate *gate
	tick *tick
	// hold is set if it is running. An ungated tick may be claimed at any moment
	// until its entry has been recalled.
	hold        *hold
	hasAttempts bool
}

func (s *subject) public() Tick { return s.tick.public(s.gate.Task, s.gate.Shard) }

// lockSubjects leaves out the ticks that do not exist.
func (t *tx) lockSubjects(ids []int64) (map[int64]*subject, error) {
	gateIDs, err := selectColumnIn[int64](t, `SELECT gate_id FROM tickq_ticks WHERE id IN (?)`, ids)
	if err != nil {
		return nil, err
	}
	gates, err := t.loadGates(gateIDs, waitForRow)
	if err != nil {
		return nil, err
	}
	ticks, err := t.loadTicks(ids, waitForRow)
	if err != nil {
		return nil, err
	}
	holds, err := t.allHolds()
	if err != nil {
		return nil, err
	}
	subjects := map[int64]*subject{}
	for id, k := range ticks {
		if g := gates[k.GateID]; g != nil {
			subjects[id] = &subject{gate: g, tick: k, hold: holds[id]}
		}
	}
	attempted, err := selectColumnIn[int64](t, `SELECT tick_id FROM tickq_attempts WHERE attempt = 1 AND tick_id IN (?)`, ids)
	if err != nil {
		return nil, err
	}
	for _, id := range attempted {
		if s := subjects[id]; s != nil {
			s.hasAttempts = true
		}
	}
	return subjects, t.readClock()
}
