package main

import (
	"context"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickq/tickq/cmd/internal/display"
	"github.com/tickq/tickq/producer"
	"github.com/tickq/tickq/store"
)

type replayFlags struct {
	selection
	ids                         []int64
	failed, lost, force, dryRun bool
}

func (c *cli) replayCommand() *cobra.Command {
	var flags replayFlags
	cmd := &cobra.Command{
		Use:   "replay [TICK...]",
		Short: "Run ticks again, with their own fire times",
		Long: `Run ticks again, oldest first, each with its own fire time. Name them by number, or pick them
with --failed and --lost, narrowed by --task, --since and --until. It is safe to interrupt
and repeat.

` + timeHelp,
		Example: `  tickq replay 1042
  tickq replay --failed --since 24h --dry-run
  tickq replay --failed --lost --task income --since 2030-01-01 --until 2030-02-01`,
		Args: cobra.MatchAll(argsBetween(0, math.MaxInt), func(_ *cobra.Command, args []string) error { return flags.takeTicks(args) }),
		RunE: c.changingDatabase(func(ctx context.Context) error { return c.replay(ctx, flags) }),
	}
	cmd.Flags().BoolVar(&flags.failed, "failed", false, "pick failed ticks")
	cmd.Flags().BoolVar(&flags.lost, "lost", false, "pick lost ticks, whose work may have been done")
	c.selectionFlags(cmd, &flags.selection)
	cmd.Flags().BoolVar(&flags.force, "force", false, "run a done tick again, and do not wait for a lost run that may still be going")
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "list the ticks and change nothing")
	c.jsonFlag(cmd)
	return cmd
}

func (f *replayFlags) takeTicks(args []string) error {
	for _, arg := range args {
		id, err := parseTick(arg)
		if err != nil {
			return err
		}
		f.ids = append(f.ids, id)
	}
	switch picks := f.failed || f.lost; {
	case len(f.ids) > 0 && (picks || f.task != "" || !f.since.IsZero() || !f.until.IsZero()):
		return usagef("name ticks by number or pick them with flags, not both")
	case len(f.ids) == 0 && !picks:
		return usagef("say what to replay: the numbers of ticks, --failed or --lost")
	}
	return nil
}

func (f *replayFlags) states() (states []store.State) {
	if f.failed {
		states = append(states, store.Failed)
	}
	if f.lost {
		states = append(states, store.Lost)
	}
	return states
}

func (c *cli) replay(ctx context.Context, flags replayFlags) error {
	if err := c.checkTask(ctx, flags.task); err != nil {
		return err
	}
	report := c.newBulkReport(ctx, "Replaying", "Would replay", flags.dryRun)
	var result producer.Replayed
	var err error
	if len(flags.ids) > 0 {
		result, err = c.replayNamed(ctx, flags, report)
	} else {
		result, err = producer.Replay(ctx, c.db, producer.ReplayRequest{
			States: flags.states(), Task: flags.task, Since: flags.since, Until: flags.until,
			Force: flags.force, DryRun: flags.dryRun, OnBatch: report.add,
		})
	}
	if err := report.end(err); err != nil {
		return err
	}

	if result.Ticks == 0 {
		c.sayf("There is nothing to replay.")
	} else if len(flags.ids) != 1 {
		c.sayf("%s %s in all.", report.verb, display.Count(result.Ticks, "tick"))
	}
	if result.PassedOver > 0 {
		c.notef("Passed over %s of removed tasks, or that changed meanwhile.", display.Count(result.PassedOver, "tick"))
	}
	if report.explainWait(); !result.NotBefore.IsZero() {
		c.notef("A lost run may still be going, so replays of its task wait until %s.",
			display.Time(result.NotBefore.Time, time.UTC))
	}
	return nil
}

// replayNamed replays all of the ticks or none.
func (c *cli) replayNamed(ctx context.Context, flags replayFlags, report *bulkReport) (result producer.Replayed, err error) {
	replayed, err := c.db.Replay(ctx, flags.ids, store.ReplayOptions{Force: flags.force, DryRun: flags.dryRun})
	if err != nil {
		return result, err
	}
	result.Ticks = int64(len(replayed))
	batch := producer.Batch{Done: result.Ticks, Total: result.Ticks}
	for _, k := range replayed {
		if batch.Ticks = append(batch.Ticks, k.Tick); k.NotBefore.After(result.NotBefore.Time) {
			result.NotBefore.Time = k.NotBefore
		}
	}
	report.add(batch)
	return result, nil
}
