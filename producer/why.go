package producer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tickq/tickq/store"
)

// Explanation says why a fire time ran, waits or did not run.
type Explanation struct {
	Task     string             `json:"task"`
	FireTime store.OptionalTime `json:"fire_time"`
	// Verdict is as in an audit, or NotDue.
	Verdict Verdict `json:"verdict"`
	// Tick is the ID of the tick that it speaks of, if any.
	Tick int64 `json:"tick,omitempty"`
	// Text is a sentence or two, with times in the task's zone. It may quote a handler's error.
	Text string `json:"text"`
	// Fix is the command that would put it right, quoted for a POSIX shell, if there is one.
	Fix string `json:"fix,omitempty"`
}

// NotDue is the verdict of Why on a time at which nothing was due.
const NotDue Verdict = "not_due"

// maxExplanations is the most fire times of one day that Why explains one by one.
const maxExplanations = 24

// Why explains a task's fire time, or each of a date's. With no time it takes the latest
// that was due. Of a day with many, it explains the first that went wrong, and counts the rest.
func Why(ctx context.Context, db *store.Store, task string, at Moment) ([]Explanation, error) {
	e, err := newExplainer(ctx, db, task)
	if err != nil {
		return nil, err
	}
	var one Explanation
	switch at.form {
	case dateMoment:
		start, end := store.Day.Around(at.Resolve(e.census.Now, e.zone()).In(e.zone()))
		return e.day(ctx, window{start, end})
	case noMoment, ageMoment: // Nobody means the very microsecond of "24h".
		one, err = e.latest(ctx, e.census.Now.Add(-at.age))
	default:
		one, err = e.fireTime(ctx, at.Resolve(e.census.Now, e.zone()))
	}
	if err != nil {
		return nil, err
	}
	return []Explanation{one}, nil
}

// WhyTick explains one tick.
func WhyTick(ctx context.Context, db *store.Store, id int64) (Explanation, error) {
	k, err := db.Tick(ctx, id)
	if err != nil {
		return Explanation{}, err
	}
	e, err := newExplainer(ctx, db, k.Task)
	if err != nil {
		return Explanation{}, err
	}
	return e.tick(ctx, id)
}

// explainer knows one task, and the cluster as it is now.
type explainer struct {
	*history
	db        *store.Store
	condition *store.Health
	census    *store.Census
}

func newExplainer(ctx context.Context, db *store.Store, task string) (e *explainer, err error) {
	e = &explainer{db: db}
	if e.condition, e.census, err = healthOf(ctx, db, task); err != nil {
		return nil, err
	}
	e.history, err = newArchive(db).one(ctx, task)
	return e, err
}

func (e *explainer) stamp(t time.Time) string { return stamp(t, e.zone()) }

func (e *explainer) say(at time.Time, verdict Verdict, fix, format string, args ...any) Explanation {
	if e.Action == store.Removed {
		fix = "" // Nothing of a removed task runs again.
	}
	return Explanation{Task: e.Task.Name, FireTime: store.OptionalTime{Time: at.UTC()}, Verdict: verdict, Text: fmt.Sprintf(format, args...), Fix: fix}
}

func (e *explainer) audit(ctx context.Context, w window, each func(DueTime)) error {
	a := &auditor{db: e.db, now: e.census.Now, query: AuditQuery{Task: e.Task.Name, Since: At(w.since), Until: At(w.until)},
		emit: func(d DueTime) error { each(d); return nil }}
	return a.run(ctx, []*history{e.history})
}

func (e *explainer) ticksIn(ctx context.Context, w window, limit int) ([]store.Tick, error) {
	return store.Collect(e.db.Ticks(ctx, store.Filter{Task: e.Task.Name, Since: w.since, Until: w.until, Limit: limit}))
}

// latest explains the last due time up to a time or, where there is no schedule, the last tick.
func (e *explainer) latest(ctx context.Context, by time.Time) (Explanation, error) {
	at := e.line.prev(by.Add(instant))
	if at.IsZero() || e.Task.Schedule == "" {
		ticks, err := e.ticksIn(ctx, window{at, by.Add(instant)}, 1)
		if err != nil {
			return Explanation{}, err
		}
		if len(ticks) > 0 {
			at = ticks[0].FireTime
		}
	}
	if at.IsZero() {
		return e.nothingDue(time.Time{}, by, fmt.Sprintf("Nothing was due by %s.", e.stamp(by))), nil
	}
	return e.fireTime(ctx, at)
}

func (e *explainer) fireTime(ctx context.Context, at time.Time) (Explanation, error) {
	var due DueTime
	if err := e.audit(ctx, window{at, at.Add(instant)}, func(d DueTime) { due = d }); err != nil {
		return Explanation{}, err
	}
	if due.Verdict != "" {
		return e.dueTime(ctx, due)
	}
	// A triggered tick is no due time, and is listed by its second.
	ticks, err := e.ticksIn(ctx, window{at, at.Truncate(time.Second).Add(time.Second)}, 1)
	switch {
	case err != nil:
		return Explanation{}, err
	case len(ticks) > 0:
		return e.tick(ctx, ticks[0].ID)
	case at.After(e.census.Now) && e.line.has(at):
		return e.coming(at), nil
	case !at.After(e.created()) && e.fromTheBeginning().has(at):
		return e.say(at, NotDue, e.backfillCommand(at), "%s did not run: the task has existed only since %s.", e.stamp(at), e.stamp(e.created())), nil
	}
	return e.nothingDue(at, at, fmt.Sprintf("%s is not a fire time.", e.stamp(at))), nil
}

func (e *explainer) coming(at time.Time) Explanation {
	x := e.say(at, NotDue, "", "%s is not due for another %s.", e.stamp(at), about(at.Sub(e.census.Now)))
	if !at.After(e.PausedUntil) {
		x.Text, x.Fix = x.Text+" It will be skipped: the task was "+e.pauseAt(at)+".", store.Command("resume", e.Task.Name)
	}
	return e.withWarning(x)
}

// withWarning adds what would keep the task's next tick from running.
func (e *explainer) withWarning(x Explanation) Explanation {
	problems := obstacles(e.condition, e.census)
	if e.condition.NoWorker {
		problems = append(problems, noWorker(&e.Task, e.census))
	}
	if len(problems) > 0 && x.Fix == "" && e.Action != store.Removed {
		x.Text, x.Fix = x.Text+" As things stand it will not run: "+problems[0].Text+".", problems[0].Fix
	}
	return x
}

// nothingDue follows a first sentence with what the schedule is, and its fire times around a time.
func (e *explainer) nothingDue(at, around time.Time, text string) Explanation {
	r, fix := e.revisionAt(around), ""
	if r.Action == store.Removed {
		return e.say(at, NotDue, "", "%s The task was removed by %s at %s.", text, r.Actor, e.stamp(r.Since))
	}
	if e.broken != nil {
		return e.say(at, NotDue, store.Command("check"), "The task's fire times are unknown, since its definition is broken: %v.", e.broken)
	}
	text += " The task runs " + Describe(&r.Task)
	if r.Task.Schedule != "" {
		text += " (" + zoneOf(&r.Task).String() + ")"
	} else if r.Task.After == "" && r.Task.FixedDelay == 0 {
		fix = store.Command("trigger", e.Task.Name)
	}
	prev := e.line.prev(around)
	switch next, _ := e.line.next(around); {
	case !prev.IsZero() && !next.IsZero():
		text += fmt.Sprintf("; the nearest fire times are %s and %s", e.stamp(prev), e.stamp(next))
	case !prev.IsZero():
		text += "; its last fire time was " + e.stamp(prev)
	case !next.IsZero():
		text += "; its first fire time is " + e.stamp(next)
	}
	x := e.say(at, NotDue, fix, "%s.", text)
	if at.IsZero() {
		return e.withWarning(x)
	}
	return x
}

func (e *explainer) day(ctx context.Context, w window) (all []Explanation, err error) {
	var first []DueTime
	summary := AuditSummary{Verdicts: map[Verdict]int64{}}
	err = e.audit(ctx, w, func(d DueTime) {
		if summary.count(d); len(first) < maxExplanations {
			first = append(first, d)
		}
	})
	if summary.DueTimes > maxExplanations {
		first = summary.Examples
		all = append(all, e.tally(w.since, &summary))
	}
	for i := 0; i < len(first) && err == nil; i++ {
		var x Explanation
		x, err = e.dueTime(ctx, first[i])
		all = append(all, x)
	}
	if err != nil || len(all) > 0 {
		return all, err
	}

	date := w.since.Format(time.DateOnly)
	ticks, err := e.ticksIn(ctx, w, 1)
	if err != nil {
		return nil, err
	}
	var x Explanation
	if at, s := e.fromTheBeginning().next(w.since.Add(-instant)); s != nil && w.holds(at) {
		if x, err = e.fireTime(ctx, at); !at.After(e.created()) && x.Fix != "" {
			x.Fix = store.Command("backfill", e.Task.Name, "--since", date, "--until", w.until.Format(time.DateOnly))
		}
	} else if len(ticks) > 0 {
		x, err = e.tick(ctx, ticks[0].ID)
	} else {
		x = e.nothingDue(w.since, w.since, fmt.Sprintf("Nothing was due on %s.", date))
	}
	return []Explanation{x}, err
}

// tally sums up a day with many fire times.
func (e *explainer) tally(day time.Time, summary *AuditSummary) Explanation {
	text, worst := "", DoneOnce
	for _, v := range Verdicts {
		if n := summary.Verdicts[v]; n > 0 {
			text, worst = fmt.Sprintf("%s, %d %s", text, n, v), v
		}
	}
	date, fix := day.Format(time.DateOnly), ""
	if summary.NotOK > 0 {
		fix = store.Command("audit", "--task", e.Task.Name, "--since", date, "--until", day.Add(36*time.Hour).Format(time.DateOnly))
	}
	return e.say(day, worst, fix, "%s had %d due times: %s.", date, summary.DueTimes, text[2:])
}

func (e *explainer) backfillCommand(at time.Time, flags ...string) string {
	return store.Command(append([]string{"backfill", e.Task.Name, "--since", e.stamp(at), "--until", e.stamp(at.Add(time.Second))}, flags...)...)
}

// pauseAt describes the pause that holds a time, by the revision that began it.
func (e *explainer) pauseAt(at time.Time) string {
	for _, r := range slices.Backward(e.revisions) {
		if r.Action == store.Paused && r.Since.Before(at) {
			return pauseText(&r)
		}
	}
	return "paused" // A follower is paused when its leader ends, not when that was due.
}

func (e *explainer) dueTime(ctx context.Context, d DueTime) (Explanation, error) {
	at, when, task := d.FireTime, e.stamp(d.FireTime), &e.revisionAt(d.FireTime).Task
	say := func(fix, format string, args ...any) (Explanation, error) {
		x := e.say(at, d.Verdict, fix, when+" "+format, args...)
		x.Tick = d.Tick
		return x, nil
	}
	fill := e.backfillCommand(at)
	if task.FixedDelay > 0 {
		fill = store.Command("trigger", e.Task.Name)
	}
	switch d.absence {
	case "":
		switch d.Verdict {
		case Missing:
			return say(fill, "is partly missing: %s.", d.Reason)
		case Pruned:
			return say("", "lies in pruned history: %s.", d.Reason)
		}
		return e.tick(ctx, d.Tick)
	case absence(store.GapPaused):
		return say(fill, "did not run: the task was %s, and paused time is not caught up.", e.pauseAt(at))
	case absence(store.GapStale):
		return say(fill, "did not run: no producer was running for the task then, and it was stale by the time one came (%s).", stalePolicy(task))
	case absence(store.GapRemoved):
		return say(fill, "did not run: the task was removed before a producer had reached that time.")
	case absence(store.GapNoWorker):
		return say(fill, "did not run: the task runs on every node, and no live worker had its handler.")
	case absence(store.GapOncePer):
		if d.Tick == 0 {
			return say(fill, "did not run: under once_per its period had gone to another tick, which is no longer there.")
		}
		holder, err := e.tick(ctx, d.Tick)
		x, _ := say(holder.Fix, "got no tick, since once_per allows one in its period. %s", holder.Text)
		return x, err
	case wasPruned:
		return say("", "lies in pruned history, so whether it ran is no longer known. Ticks up to %s were pruned.", e.stamp(e.PrunedThrough))
	case awaitsLeader:
		return say(store.Command("why", task.After, when), "has no tick yet: %s.", d.Reason)
	case unreached:
		if problems := obstacles(e.condition, e.census); len(problems) > 0 {
			return say(problems[0].Fix, "has no tick yet: %s.", problems[0].Text)
		}
		return say("", "has no tick yet: a producer is about to reach it.")
	}
	return say(fill, "is missing: it has no tick and lies in no gap, as when its row was deleted by hand or the database was restored.")
}

func stalePolicy(task *store.Task) string {
	if task.StartWithin > 0 {
		return "start_within: " + brief(task.StartWithin)
	}
	return "catch_up: latest"
}
