// Command bench measures tickq through its library, with the producer and the
// worker that users run, and prints one JSON line. docs/performance.md defines the
// workloads.
//
//	bench --db URL [--overlap allow] drain|burst|steady|single|idle [N]
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"os/signal"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/tickq/tickq/store"
	_ "github.com/tickq/tickq/store/sqlite"
)

// figures is the JSON line. Its field names are those of the peers' harnesses.
type figures map[string]any

// workload is one measurement, and its usual size.
type workload struct {
	n   int
	run func(*bench, context.Context) (figures, error)
}

var workloads = map[string]workload{
	"drain":  {200_000, (*bench).drain},
	"burst":  {10_000, (*bench).burst},
	"steady": {100, (*bench).steady},
	"single": {1, (*bench).steady},
	"idle":   {1000, (*bench).idle},
	"scale":  {2000, (*bench).scale},
	"floor":  {200_000, (*bench).floor},
	"soak":   {900, (*bench).soak},
	member:   {1, (*bench).serve},
}

var errUsage = errors.New("usage: bench --db URL [flags] drain|burst|steady|single|idle|scale|floor|soak [N]")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	out, err := run(ctx, os.Args[1:])
	stop()
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(out)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		if errors.Is(err, errUsage) {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) (out figures, err error) {
	var b bench
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	address := flags.String("db", os.Getenv("TICKQ_DB"), "the database; a mysql:// URL with no database name gets a temporary one")
	overlap := flags.String("overlap", string(store.OverlapWait), "the tasks' overlap policy: wait or allow")
	flags.IntVar(&b.slots, "slots", 2000, "the worker's slots")
	flags.IntVar(&b.tasks, "tasks", 10_000, "how many tasks drain spreads its ticks over")
	flags.IntVar(&b.shards, "shards", 1, "each task's shards")
	flags.StringVar(&b.handler, "handler", "none", "what a tick does: "+handlerNames)
	flags.IntVar(&b.producers, "producers", 1, "how many producers insert the ticks of drain")
	flags.IntVar(&b.workers, "workers", 1, "how many worker processes scale runs")
	flags.BoolVar(&b.stored, "stored", false, "store the tasks of burst or steady with PutTask, in mixed zones, instead of declaring them")
	var around surroundings
	flags.IntVar(&around.dormant, "dormant", 0, "first store this many tasks that are not due")
	flags.IntVar(&around.orphans, "orphans", 0, "first store this many due ticks whose handler no worker has")
	flags.IntVar(&around.history, "history", 0, "first store this many done ticks")
	flags.BoolVar(&around.snapshot, "snapshot", false, "hold a snapshot open, as a backup does")
	delay := flags.Duration("delay", 0, "add this much to each round trip to the server")
	flags.StringVar(&b.profile, "cpuprofile", "", "write a CPU profile of the measured part to this `file`")
	if err := flags.Parse(args); err != nil {
		return nil, errUsage
	}
	name := flags.Arg(0)
	w, ok := workloads[name]
	b.n, err = strconv.Atoi(cmp.Or(flags.Arg(1), strconv.Itoa(w.n)))
	if !ok || err != nil || min(b.n, b.tasks, b.shards, b.producers, b.workers) < 1 || *address == "" || flags.NArg() > 2 {
		return nil, errUsage
	}
	b.overlap = store.Overlap(*overlap)

	if b.db, err = openDatabase(ctx, *address, *delay); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, b.db.close()) }()
	if name != member {
		if err := b.db.clear(ctx); err != nil {
			return nil, err
		}
	}
	release, err := b.surround(ctx, around)
	if err != nil {
		return nil, err
	}
	defer release()
	if out, err = w.run(&b, ctx); err != nil {
		return nil, err
	}
	out["peer"], out["workload"], out["n"], out["tuned"] = "tickq", name, b.n, true
	out["overlap"], out["slots"] = b.overlap, b.slots
	return out, nil
}

// startProfile begins the CPU profile, if one was asked for.
func (b *bench) startProfile() (stop func(), err error) {
	if b.profile == "" {
		return func() {}, nil
	}
	file, err := os.Create(b.profile)
	if err != nil {
		return nil, err
	}
	return func() {
		pprof.StopCPUProfile()
		_ = file.Close()
	}, pprof.StartCPUProfile(file)
}

func round(x float64) float64 { return math.Round(x*100) / 100 }

// await polls until the condition holds.
func await(ctx context.Context, condition func() (bool, error)) error {
	for {
		if ok, err := condition(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(200 * time.Millisecond):
		}
	}
}
