package store

// unsaved is what a transaction has changed in memory. State changes are plain
// functions on loaded rows, and flush writes them all with a few statements.
type unsaved struct {
	changedTicks []*tick
	touchedGates []*gate
	spentEntries []*entry
	newEntries   []*entry
	newAttempts  []*attempt
	newEvents    []*Event
	endings      []ending
	incidents    []*incident
}

// ending is a tick that has just ended.
type ending struct {
	gate *gate
	tick *tick
}

// flush moves up the line at every touched gate, and writes all changes.
func (t *tx) flush() error {
	for _, step := range []func() error{
		func() error { return t.deleteEntries(t.spentEntries) },
		t.findNext,
		t.promote,
		func() error { return t.saveGates(t.touchedGates) },
		t.saveEntries,
		t.saveAttempts,
		t.saveCues,
		t.saveEvents,
		t.saveIncidents,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	t.unsaved = unsaved{}
	return nil
}
