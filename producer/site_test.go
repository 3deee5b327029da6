package producer_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tickq/tickq/integration/testdb"
	"github.com/tickq/tickq/producer"
	"github.com/tickq/tickq/store"
	"github.com/tickq/tickq/worker"
)

// site is a database that an operator looks after, with real producers and workers.
type site struct {
	*testing.T
	ctx context.Context
	raw *testdb.DB
	db  *store.Store

	mu sync.Mutex
	// runs has, by task, the fire times at which the handler did its work, in order.
	runs map[string][]time.Time
	// fails decides whether an attempt fails.
	fails func(worker.Tick) bool
}

func atEverySite(t *testing.T, test func(s *site)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, raw *testdb.DB) {
		test(&site{T: t, ctx: store.WithActor(t.Context(), "ana"), raw: raw, db: raw.Open(t), runs: map[string][]time.Time{}})
	})
}

func (s *site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) start(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	stop = sync.OnceFunc(func() { cancel(); s.ok(<-done) })
	s.Cleanup(stop)
	return stop
}

func (s *site) newProducer(tasks ...store.Task) *producer.Producer {
	p, err := producer.New(s.db, producer.Config{Tasks: tasks, Name: "producer"})
	s.ok(err)
	return p
}

func (s *site) startProducer(tasks ...store.Task) (stop func()) {
	return s.start(s.newProducer(tasks...).Run)
}

// startWorker gives it the handler "work", which notes its runs.
func (s *site) startWorker() (stop func()) {
	w := worker.New(s.db, worker.Config{Name: "worker"})
	w.Handle("work", func(_ context.Context, k worker.Tick) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.fails != nil && s.fails(k) {
			return errors.New("disk full")
		}
		s.runs[k.Task] = append(s.runs[k.Task], k.FireTime.UTC())
		return nil
	})
	return s.start(w.Run)
}

func (s *site) failWhen(fails func(worker.Tick) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fails = fails
}

func (s *site) ran(task string) []time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.runs[task])
}

// putSince stores tasks as if that had been done long ago, and no producer had run since.
func (s *site) putSince(since time.Time, tasks ...store.Task) {
	s.ok(s.newProducer().PutTask(s.ctx, tasks...))
	for _, task := range tasks {
		s.backdate(task.Name, since)
		s.raw.Exec(s, `UPDATE tickq_tasks SET produced_through = ? WHERE name = ?`, since.UnixMicro(), task.Name)
	}
}

// backdate moves a task's newest revision, and opens the store anew, since it caches revisions.
func (s *site) backdate(task string, since time.Time) {
	id := s.raw.Int(s, `SELECT revision FROM tickq_tasks WHERE name = ?`, task)
	s.raw.Exec(s, `UPDATE tickq_revisions SET since = ? WHERE id = ?`, since.UnixMicro(), id)
	s.db = s.raw.Open(s)
}

// settle waits until producers have caught up, and all that is due has ended.
func (s *site) settle() {
	s.Helper()
	now := time.Now().UnixMicro()
	testdb.Eventually(s, "due ticks to end", func() bool {
		return s.raw.Int(s, `SELECT (SELECT COUNT(*) FROM tickq_tasks WHERE visit_at <= ?) + (SELECT COUNT(*) FROM tickq_cues) +
			(SELECT COUNT(*) FROM tickq_ticks WHERE state = 'pending' AND fire_time <= ?)`, now, now) == 0
	})
}

// daily returns a schedule that is hours away from firing, and its fire time so many days ago.
func daily() (expression string, ago func(days int) time.Time) {
	last := time.Now().UTC().Add(-6 * time.Hour).Truncate(time.Hour)
	return last.Format("0 15 * * *"), func(days int) time.Time { return last.AddDate(0, 0, -days) }
}

func (s *site) moment(text string) producer.Moment {
	m, err := producer.ParseMoment(text)
	s.ok(err)
	return m
}

func (s *site) expectAudit(q producer.AuditQuery, clean bool, want ...producer.Verdict) (dues []producer.DueTime) {
	s.Helper()
	var got []producer.Verdict
	summary, err := producer.Audit(s.ctx, s.db, q, func(d producer.DueTime) error {
		dues, got = append(dues, d), append(got, d.Verdict)
		return nil
	})
	s.ok(err)
	if !slices.Equal(got, want) || summary.Clean != clean || summary.DueTimes != int64(len(want)) {
		s.Fatalf("audit of %q gave %v, clean %v; want %v, clean %v\n%+v", q.Task, got, summary.Clean, want, clean, dues)
	}
	return dues
}

func (s *site) expectWhy(task string, at producer.Moment, text, fix string) {
	s.Helper()
	all, err := producer.Why(s.ctx, s.db, task, at)
	s.ok(err)
	if x := all[0]; !strings.Contains(x.Text, text) || !strings.HasPrefix(x.Fix, fix) || (fix == "") != (x.Fix == "") {
		s.Errorf("why gave %q with the fix %q; want %q and %q", x.Text, x.Fix, text, fix)
	}
	s.Log(all[0].Text, " => ", all[0].Fix)
}

func (s *site) backfill(req producer.BackfillRequest, want int64) producer.Backfilled {
	s.Helper()
	result, err := producer.Backfill(s.ctx, s.db, req)
	s.ok(err)
	if result.Queued != want {
		s.Fatalf("backfill gave %+v, want %d queued", result, want)
	}
	return result
}

func (s *site) replay(req producer.ReplayRequest, want int64) {
	s.Helper()
	result, err := producer.Replay(s.ctx, s.db, req)
	s.ok(err)
	if result.Ticks != want {
		s.Fatalf("replay gave %+v, want %d ticks", result, want)
	}
}

func (s *site) status(task string) producer.TaskStatus {
	page, err := producer.Status(s.ctx, s.db, producer.StatusQuery{Task: task})
	s.ok(err)
	return page[0]
}
