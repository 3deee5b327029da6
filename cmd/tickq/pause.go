package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickq/tickq/cmd/internal/display"
)

func (c *cli) pauseCommand() *cobra.Command {
	var task string
	var length time.Duration
	cmd := &cobra.Command{
		Use:   "pause TASK",
		Short: "Stop a task's scheduled ticks from starting",
		Long: `Stop a task's scheduled ticks from starting. A running tick goes on, and triggers, replays
and backfills still run. The fire times that pass become a gap, and are not caught up.
A deploy does not undo a pause.`,
		Example: `  tickq pause partner-sync
  tickq pause partner-sync --for 2h`,
		Args: cobra.MatchAll(oneArg(&task), func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("for") && length == 0 {
				return usagef("--for: the length is zero: leave the flag out for a pause with no end")
			}
			return nil
		}),
		ValidArgsFunction: c.completeTaskArg,
		RunE: c.changingDatabase(func(ctx context.Context) error {
			if _, err := c.findTask(ctx, task); err != nil {
				return err
			}
			if err := c.db.Pause(ctx, task, length); err != nil {
				return err
			}
			if length == 0 {
				c.printf("Paused %s until it is resumed.", task)
			} else {
				c.printf("Paused %s for %s.", task, display.Duration(length))
			}
			return nil
		}),
	}
	durationFlag(cmd, &length, "for", "resume after this `DURATION`, such as 30m or 2d")
	return cmd
}
