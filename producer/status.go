package producer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tickq/tickq/store"
)

// Limits of a StatusQuery.
const (
	MaxStatusPage = 10_000
	MaxRecent     = 100
)

// StatusQuery picks a page of tasks. Its zero value picks the first 100.
type StatusQuery struct {
	// Task picks one task, which may have been removed.
	Task string
	// Search picks the names that contain it, in either case.
	Search string
	// NeedsPerson picks the tasks that need one.
	NeedsPerson bool
	// After goes on from the last name of an earlier page.
	After string
	// Limit is the size of the page. Default: 100.
	Limit int
	// Recent is the length of each TaskStatus.Recent. Default: none.
	Recent int
}

// TaskStatus is how one task stands.
type TaskStatus struct {
	Task string `json:"task"`
	// Schedule is in words, and Expression as it was written, if there is one.
	Schedule   string `json:"schedule"`
	Expression string `json:"expression,omitempty"`
	Zone       string `json:"zone"`
	Handler    string `json:"handler"`
	Queue      string `json:"queue"`
	Paused     bool   `json:"paused"`
	// Last is the ended tick with the newest fire time. Recent goes back from it.
	Last   *store.Tick  `json:"last"`
	Recent []store.Tick `json:"recent,omitempty"`
	// NextFire is null if no time is set for it.
	NextFire store.OptionalTime `json:"next_fire_time"`
	Running  []store.Tick       `json:"running"`
	// Waiting counts the ticks that are due and do not run.
	Waiting int64 `json:"waiting"`
	// Problems has those that need a person first.
	Problems    []Problem `json:"problems"`
	NeedsPerson bool      `json:"needs_person"`
}

// Status returns a page of tasks in order of name. A short page is the last.
func Status(ctx context.Context, db *store.Store, q StatusQuery) ([]TaskStatus, error) {
	if q.Limit < 0 || q.Limit > MaxStatusPage || q.Recent < 0 || q.Recent > MaxRecent {
		return nil, store.Errorf(store.ErrInvalid, "read status: a page holds up to %d tasks, with up to %d recent ticks each", MaxStatusPage, MaxRecent)
	}
	if q.Task != "" {
		if _, err := db.Task(ctx, q.Task); err != nil {
			return nil, err
		}
	}
	s, err := lookAt(ctx, db)
	if err != nil {
		return nil, err
	}
	healths, err := s.Health(ctx, store.HealthFilter{Task: q.Task, Search: q.Search, After: q.After, Limit: cmp.Or(q.Limit, 100),
		Troubled: q.NeedsPerson, Also: s.troubled(), Recent: max(q.Recent, 1)})
	if err != nil {
		return nil, err
	}
	page := make([]TaskStatus, len(healths))
	for i := range healths {
		if page[i] = s.statusOf(&healths[i]); q.Recent > 0 {
			page[i].Recent = healths[i].Recent
		}
	}
	return page, nil
}

func (s *scene) statusOf(c *store.Health) TaskStatus {
	task := &c.Task
	status := TaskStatus{
		Task: task.Name, Schedule: Describe(task), Expression: task.Schedule, Zone: cmp.Or(task.Zone, "UTC"),
		Handler: task.HandlerName(), Queue: task.QueueName(), Paused: c.PausedUntil.After(s.Now),
		NextFire: store.OptionalTime{Time: nextFire(&c.TaskRecord, s.Now)},
		Running:  append([]store.Tick{}, s.running[task.Name]...), Waiting: c.Waiting, Problems: s.problemsOf(c),
	}
	if len(c.Recent) > 0 {
		status.Last = &c.Recent[0]
	}
	status.NeedsPerson = slices.ContainsFunc(status.Problems, func(p Problem) bool { return p.NeedsPerson })
	return status
}

func nextFire(r *store.TaskRecord, now time.Time) (at time.Time) {
	if r.Action == store.Removed || r.PausedUntil.Equal(store.Forever) {
		return at
	}
	if s, _ := ScheduleOf(&r.Task); s != nil { // A broken one shows among the problems.
		at, _ = s.Next(later(now, r.PausedUntil))
	} else if r.Task.FixedDelay > 0 && r.LastFire.After(now) {
		at = r.LastFire
	}
	return at
}

// Cluster is how the whole stands.
type Cluster struct {
	// Now is the database's time.
	Now time.Time `json:"now"`
	store.Totals
	// Producers and Workers count live nodes. Slots are those of the workers.
	Producers int `json:"producers"`
	Workers   int `json:"workers"`
	Slots     int `json:"slots"`
	Running   int `json:"running"`
	// Problems are those of nodes. Status gives those of tasks.
	Problems []Problem `json:"problems"`
}

// NeedsPerson reports whether any task or node does.
func (c *Cluster) NeedsPerson() bool {
	return c.Troubled > 0 || slices.ContainsFunc(c.Problems, func(p Problem) bool { return p.NeedsPerson })
}

// Summarize counts tasks, ticks and nodes.
func Summarize(ctx context.Context, db *store.Store) (Cluster, error) {
	s, err := lookAt(ctx, db)
	if err != nil {
		return Cluster{}, err
	}
	c := Cluster{Now: s.Now, Running: len(s.Running), Problems: []Problem{}}
	for _, n := range s.Nodes {
		if !n.Live {
			continue
		}
		if n.Producer {
			c.Producers++
		}
		if n.Worker {
			c.Workers++
		}
		for _, slots := range n.Queues {
			c.Slots += slots
		}
		if n.Stuck > 0 {
			c.Problems = append(c.Problems, Problem{Kind: Stuck, NeedsPerson: true, Fix: store.Command("nodes"),
				Text: fmt.Sprintf("node %s has %s that ignored being told to end: restart it to free the slots", n.Name, counted(n.Stuck, "handler"))})
		}
	}
	c.Totals, err = s.Totals(ctx, s.troubled())
	return c, err
}

// healthOf looks at one task.
func healthOf(ctx context.Context, db *store.Store, task string) (*store.Health, *store.Census, error) {
	census, err := db.Census(ctx)
	if err != nil {
		return nil, nil, err
	}
	found, err := census.Health(ctx, store.HealthFilter{Task: task, Limit: 1})
	if err != nil {
		return nil, nil, err
	}
	if len(found) == 0 {
		return nil, nil, store.Errorf(store.ErrNotFound, "there is no task %.140q", task)
	}
	return &found[0], census, nil
}
