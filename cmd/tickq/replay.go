package main

import (
	"context"
	"math"

	"github.com/spf13/cobra"

	"github.com/tickq/tickq/cmd/internal/display"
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
		RunE: c.onDatabase(func(ctx context.Context) error { return c.replay(ctx, flags) }),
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
	opts := store.ReplayOptions{Force: flags.force, DryRun: flags.dryRun, Lenient: len(flags.ids) == 0}
	if opts.Lenient {
		filter, err := c.filter(ctx, flags.selection)
		if err != nil {
			return err
		}
		filter.States, filter.OldestFirst = flags.states(), true
		for k, err := range c.db.Ticks(ctx, filter) {
			if err != nil {
				return err
			}
			flags.ids = append(flags.ids, k.ID)
		}
	}
	replayed, err := c.db.Replay(ctx, flags.ids, opts)
	if err != nil {
		return err
	}
	verb := "Replaying"
	if flags.dryRun {
		verb = "Would replay"
	}
	for _, k := range replayed {
		if err := c.printAction(ctx, verb, k.Tick); err != nil {
			return err
		}
		if !k.NotBefore.IsZero() {
			c.notef("It waits until %s, since a lost run may still be going.", display.Time(k.NotBefore, c.zone(ctx, k.Task)))
		}
	}
	if len(replayed) == 0 {
		c.notef("There is nothing to replay.")
	}
	return nil
}
