package producer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tickq/tickq/store"
)

// ProblemKind names something that keeps a task from running as it should.
type ProblemKind string

// The kinds of problem.
const (
	Broken      ProblemKind = "broken"
	FarAhead    ProblemKind = "far_ahead" // Its ticks were made by a clock that was wrong.
	NoProducer  ProblemKind = "no_producer"
	NoWorker    ProblemKind = "no_worker"
	Stuck       ProblemKind = "stuck"
	Blocking    ProblemKind = "blocking" // A run keeps its successor waiting.
	LostTicks   ProblemKind = "lost"
	FailedTicks ProblemKind = "failed"
	Paused      ProblemKind = "paused"
	Removed     ProblemKind = "removed"
)

// Problem is something wrong, in a phrase, with the command to run next, if there is one.
type Problem struct {
	Kind ProblemKind `json:"kind"`
	Text string      `json:"text"`
	Fix  string      `json:"fix,omitempty"`
	// NeedsPerson is false for what someone asked for.
	NeedsPerson bool `json:"needs_person"`
}

// scene is a census with its runs judged.
type scene struct {
	*store.Census
	running map[string][]store.Tick
	// overlong has, by task, what is wrong with its oldest run that has gone on too long.
	overlong map[string]Problem
}

func lookAt(ctx context.Context, db *store.Store) (*scene, error) {
	census, err := db.Census(ctx)
	if err != nil {
		return nil, err
	}
	s := &scene{Census: census, running: map[string][]store.Tick{}, overlong: map[string]Problem{}}
	var long []string
	for _, k := range s.Running {
		if s.running[k.Task] == nil && s.Now.Sub(k.StartedAt.Time) > store.KillGrace {
			long = append(long, k.Task)
		}
		s.running[k.Task] = append(s.running[k.Task], k)
	}
	records, err := db.Tasks(ctx, long)
	for i := range records {
		r := &records[i]
		for _, k := range s.running[r.Task.Name] {
			if p, ok := s.judgeRun(r, k); ok && !s.overlong[k.Task].NeedsPerson {
				s.overlong[k.Task] = p
			}
		}
	}
	return s, err
}

func (s *scene) judgeRun(r *store.TaskRecord, k store.Tick) (Problem, bool) {
	const slack = 2 * time.Second // For a worker to store the outcome of a run that it has killed.
	age := s.Now.Sub(k.StartedAt.Time)
	run := fmt.Sprintf("tick %d has run on %s for %s", k.ID, k.Node, about(age))
	if r.Task.Timeout > 0 && age > r.Task.Timeout+store.KillGrace+slack && r.Since.Before(k.StartedAt.Time) {
		return Problem{Stuck, fmt.Sprintf("%s and ignores its timeout of %s: restart that node", run, brief(r.Task.Timeout)), tickCommand("logs", k.ID), true}, true
	}
	if !k.Gated || age <= store.StaleAfter {
		return Problem{}, false
	}
	// Any fire time that came during the run has had to wait for it.
	if due := nextFire(r, later(k.StartedAt.Time, r.Since)); !due.IsZero() && s.Now.Sub(due.Add(r.Task.Offset())) > store.StaleAfter {
		return Problem{Blocking, fmt.Sprintf("%s, and holds up the tick of %s", run, stamp(due, r.Task.LocationOrUTC())),
			tickCommand("cancel", k.ID), r.Task.Overlap != store.OverlapSkip}, true
	}
	return Problem{}, false
}

// troubled names the tasks whose runs need a person.
func (s *scene) troubled() (names []string) {
	for name, p := range s.overlong {
		if p.NeedsPerson {
			names = append(names, name)
		}
	}
	return names
}

func (s *scene) problemsOf(c *store.Health) []Problem {
	name, zone := c.Task.Name, c.Task.LocationOrUTC()
	if c.Action == store.Removed {
		return []Problem{{Kind: Removed, Text: fmt.Sprintf("removed by %s at %s", c.Actor, stamp(c.Since, zone))}}
	}
	problems := obstacles(c, s.Census)
	if c.NoWorker {
		problems = append(problems, noWorker(&c.Task, s.Census))
	}
	if c.Lost > 0 {
		problems = append(problems, Problem{LostTicks, counted(c.Lost, "lost tick"), store.Command("ticks", "--task", name, "--state", "lost"), true})
	}
	if c.Failed > 0 {
		problems = append(problems, Problem{FailedTicks, counted(c.Failed, "failed tick"), store.Command("replay", "--failed", "--task", name), true})
	}
	if p, ok := s.overlong[name]; ok {
		problems = append(problems, p)
	}
	if c.PausedUntil.After(s.Now) {
		problems = append(problems, Problem{Paused, pauseText(&c.Revision), store.Command("resume", name), false})
	}
	return problems
}

// obstacles are the problems that keep a task from getting ticks.
func obstacles(c *store.Health, census *store.Census) []Problem {
	problems := []Problem{}
	if c.Problem != "" {
		problems = append(problems, Problem{Broken, "its definition is broken: " + c.Problem, store.Command("check"), true})
	}
	if c.ProducedThrough.After(census.Now.Add(store.FarAhead)) {
		problems = append(problems, Problem{FarAhead, fmt.Sprintf("its ticks were made through %s by a clock that was ahead, so it gets none until then",
			stamp(c.ProducedThrough, c.Task.LocationOrUTC())), store.Command("resume", c.Task.Name), true})
	}
	switch {
	case !c.NoProducer:
	case !slices.ContainsFunc(census.Nodes, func(n store.NodeRecord) bool { return n.Live && n.Producer }):
		problems = append(problems, Problem{NoProducer, "no producer is running", store.Command("run"), true})
	default:
		problems = append(problems, Problem{NoProducer, "no live producer declares it: put it back in the task file, or remove it", store.Command("remove", c.Task.Name), true})
	}
	return problems
}

func noWorker(task *store.Task, census *store.Census) Problem {
	p, queue := Problem{Kind: NoWorker, NeedsPerson: true, Fix: store.Command("worker")}, task.QueueName()
	if queue != store.DefaultQueue {
		p.Fix = store.Command("worker", "--queue", queue)
	}
	switch {
	case !slices.ContainsFunc(census.Nodes, func(n store.NodeRecord) bool { return n.Live && n.Worker }):
		p.Text = "no worker is running"
	case !slices.ContainsFunc(census.Nodes, func(n store.NodeRecord) bool { return n.Live && n.Queues[queue] > 0 }):
		p.Text = fmt.Sprintf("no live worker takes the queue %q", queue)
	default:
		p.Text = fmt.Sprintf("no live worker of the queue %q has the handler %q", queue, task.HandlerName())
	}
	return p
}

// pauseText describes a paused revision. One that a deploy made during the pause does not know who began it.
func pauseText(r *store.Revision) string {
	text, zone := "paused", r.Task.LocationOrUTC()
	if r.Action == store.Paused {
		text += fmt.Sprintf(" by %s at %s", r.Actor, stamp(r.Since, zone))
	}
	if !r.PausedUntil.Equal(store.Forever) {
		text += " until " + stamp(r.PausedUntil, zone)
	}
	return text
}
