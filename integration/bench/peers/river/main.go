// Command riverbench measures River on PostgreSQL. The workloads are defined
// in docs/performance.md; start it through ./run.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

type figures map[string]any

type task struct {
	ID int `json:"id"`
}

func (task) Kind() string { return "task" }

// grid is a wall-clock schedule: first, first+period, first+2*period, ...
type grid struct {
	first  time.Time
	period time.Duration
}

func (g grid) Next(after time.Time) time.Time {
	if after.Before(g.first) {
		return g.first
	}
	return g.first.Add((after.Sub(g.first)/g.period + 1) * g.period)
}

var (
	ctx      = context.Background()
	defaults = os.Getenv("PEER_DEFAULTS") == "1"
	pool     *pgxpool.Pool
)

func main() {
	url, workload, n := os.Args[1], os.Args[2], must(strconv.Atoi(os.Args[3]))
	if !defaults {
		url += "&pool_max_conns=20"
	}
	pool = must(pgxpool.New(ctx, url))
	must(must(rivermigrate.New(riverpgxv5.New(pool), nil)).Migrate(ctx, rivermigrate.DirectionUp, nil))

	var out figures
	switch workload {
	case "drain":
		out = drain(n)
	case "burst":
		out = lateness(n, time.Hour, 1, 25*time.Second)
	case "steady", "single":
		out = lateness(n, time.Second, 20, 5*time.Second)
	case "idle":
		out = idle(n)
	default:
		log.Fatalf("unknown workload %q", workload)
	}
	out["peer"], out["workload"], out["n"], out["tuned"] = "river", workload, n, !defaults
	check(json.NewEncoder(os.Stdout).Encode(out))
}

// newClient makes a client with n periodic jobs on one schedule.
func newClient(n int, schedule grid, handle func(*river.Job[task])) *river.Client[pgx.Tx] {
	config := &river.Config{
		Logger:  slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
		Queues:  map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 100}},
		Workers: river.NewWorkers(),
	}
	if !defaults {
		config.Queues[river.QueueDefault] = river.QueueConfig{MaxWorkers: 2000}
		config.FetchCooldown = 2 * time.Millisecond
		config.FetchPollInterval = 20 * time.Millisecond
	}
	river.AddWorker(config.Workers, river.WorkFunc(func(_ context.Context, job *river.Job[task]) error {
		handle(job)
		return nil
	}))
	for id := range n {
		args := func() (river.JobArgs, *river.InsertOpts) { return task{id}, nil }
		config.PeriodicJobs = append(config.PeriodicJobs, river.NewPeriodicJob(schedule, args, nil))
	}
	return must(river.NewClient(riverpgxv5.New(pool), config))
}

func drain(n int) figures {
	client := newClient(0, grid{}, func(*river.Job[task]) {})
	jobs := make([]river.InsertManyParams, n)
	for id := range jobs {
		jobs[id].Args = task{id}
	}
	must(client.InsertManyFast(ctx, jobs))
	must(pool.Exec(ctx, "VACUUM ANALYZE river_job"))

	// A completion event follows the commit that records it.
	done, _ := client.SubscribeConfig(&river.SubscribeConfig{ChanSize: n, Kinds: []river.EventKind{river.EventKindJobCompleted}})
	start := time.Now()
	check(client.Start(ctx))
	for range n {
		<-done
	}
	seconds := time.Since(start).Seconds()
	if got := count("SELECT count(*) FROM river_job WHERE state = 'completed'"); got != n {
		log.Fatalf("%d of %d jobs are stored as completed", got, n)
	}
	return figures{"per_second": math.Round(float64(n) / seconds), "seconds": round(seconds)}
}

// lateness lets n tasks fire the given number of times each, and allows grace
// after the last fire time for the handlers to start.
func lateness(n int, period time.Duration, fires int, grace time.Duration) figures {
	type fire struct{ id, round int }
	var (
		first      = time.Now().Truncate(time.Second).Add(4 * time.Second) // the leader is elected by then
		last       = first.Add(time.Duration(fires-1) * period)
		mu         sync.Mutex
		seen       = map[fire]bool{}
		late       []float64
		duplicates int
		all        = make(chan struct{})
	)
	check(newClient(n, grid{first, period}, func(job *river.Job[task]) {
		ms := time.Since(job.ScheduledAt).Seconds() * 1000
		key := fire{job.Args.ID, int(job.ScheduledAt.Sub(first) / period)}
		mu.Lock()
		defer mu.Unlock()
		switch {
		case key.round >= fires:
		case seen[key]:
			duplicates++
		default:
			seen[key] = true
			if late = append(late, ms); len(late) == n*fires {
				close(all)
			}
		}
	}).Start(ctx))
	select {
	case <-all:
		time.Sleep(500 * time.Millisecond) // room for a duplicate to show
	case <-time.After(time.Until(last.Add(grace))):
	}

	mu.Lock()
	defer mu.Unlock()
	slices.Sort(late)
	out := figures{"missed": n*fires - len(late), "duplicates": duplicates}
	if len(late) > 0 {
		for name, q := range map[string]float64{"p50_ms": 0.5, "p99_ms": 0.99, "max_ms": 1} {
			out[name] = round(late[int(math.Ceil(q*float64(len(late))))-1])
		}
	}
	return out
}

func idle(n int) figures {
	const statements = "SELECT coalesce(sum(calls), 0)::bigint FROM pg_stat_statements WHERE query NOT LIKE '%pg_stat_statements%'"
	must(pool.Exec(ctx, "CREATE EXTENSION pg_stat_statements"))
	check(newClient(n, grid{time.Now().Add(time.Hour), time.Hour}, func(*river.Job[task]) {}).Start(ctx))
	time.Sleep(3 * time.Second)
	before := count(statements)
	time.Sleep(15 * time.Second)
	perSecond := float64(count(statements)-before) / 15

	var kb float64
	_, rss, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), "VmRSS:")
	must(fmt.Sscan(rss, &kb))
	return figures{"statements_per_second": round(perSecond), "rss_mb": round(kb / 1024)}
}

func count(query string) (n int) {
	check(pool.QueryRow(ctx, query).Scan(&n))
	return n
}

func round(x float64) float64 { return math.Round(x*100) / 100 }

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
