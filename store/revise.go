package store

// change is a new revision of a locked task.
type change struct {
	row         *taskRow
	action      Action
	task        Task
	pausedUntil instant
}

// define gives the task a new definition. A deploy never undoes a pause.
func (r *taskRow) define(task Task) change {
	return change{r, Defined, task, r.revision.pausedUntil}
}

// revise appends revisions, which govern from now on. The fire times before now
// stay with the old ones, and a producer accounts for them by those.
func (t *tx) revise(changes []change) error {
	if len(changes) == 0 {
		return nil
	}
	if err := t.rescheduleUpkeep(changes); err != nil {
		return err
	}
	rows := make([]*revisionRow, len(changes))
	for i, c := range changes {
		definition, err := c.task.definition()
		if err != nil {
			return err
		}
		rows[i] = &revisionRow{Task: c.row.Name, Since: t.clock, Action: c.action, Actor: actorOf(t.ctx), Definition: definition,
			PausedUntil: c.pausedUntil, WasSharded: c.row.revision.wasSharded || c.task.Shards > 1}
	}
	err := insertRows(t, `INSERT INTO tickq_revisions (task, since, action, actor, definition, paused_until, was_sharded) VALUES (?)`, rows,
		func(r *revisionRow) []any {
			return []any{r.Task, r.Since, string(r.Action), r.Actor, r.Definition, r.PausedUntil, r.WasSharded}
		})
	if err != nil {
		return err
	}
	tasks := project(changes, func(c change) *taskRow { return c.row })
	names := project(tasks, taskName)
	newest, err := selectIn[revisionRow](t, `SELECT task, MAX(id) AS id FROM tickq_revisions WHERE task IN (?) GROUP BY task`, names)
	if err != nil {
		return err
	}
	byTask := indexBy(newest, func(r *revisionRow) string { return r.Task })
	for _, row := range rows {
		row.ID = byTask[row.Task].ID
	}
	for i, revision := range decodeRevisions(rows) {
		t.putInForce(tasks[i], revision)
	}

	// From here claims go by the new revision.
	gates, err := t.gateIDs(names)
	if err != nil {
		return err
	}
	t.cued = true
	return updateRows(t, "tickq_gates", gates, func(g *gateRow) int64 { return g.ID },
		set("revision", func(g *gateRow) int64 { return byTask[g.Task].ID }))
}

func (t *tx) putInForce(r *taskRow, revision *revision) {
	if r.RevisionID == 0 || r.ProducedThrough > t.clock {
		r.ProducedThrough = t.clock
	}
	if r.Origin == declared && r.Sighting == 0 {
		r.Sighting = revision.ID
	}
	r.Handler, r.Queue, r.Follows = revision.Task.HandlerName(), revision.Task.QueueName(), revision.Task.follows()
	if revision.removed() {
		r.Origin, r.Follows, r.Sighting = removed, "", 0
	}
	r.revision, r.RevisionID, r.Settled, r.VisitAt, r.NextFire = revision, revision.ID, false, t.clock, 0
}

// apply revises tasks and saves them. It settles them too, unless this is a
// caller's transaction, where that cannot be done safely: then a producer does.
func (t *tx) apply(changes []change) error {
	if err := t.revise(changes); err != nil {
		return err
	}
	tasks := project(changes, func(c change) *taskRow { return c.row })
	if t.foreign {
		return t.saveTasks(tasks)
	}
	return t.settleNow(tasks)
}
