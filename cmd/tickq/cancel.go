package main

import (
	"context"

	"github.com/spf13/cobra"
)

func (c *cli) cancelCommand() *cobra.Command {
	var id int64
	cmd := &cobra.Command{
		Use:   "cancel TICK",
		Short: "End a pending or running tick",
		Long: `End a pending or running tick. Its worker learns of it with the next heartbeat and stops
the handler; until that has ended, the task's next tick waits.`,
		Example: "  tickq cancel 1042",
		Args:    oneTick(&id),
		RunE: c.changingDatabase(func(ctx context.Context) error {
			k, err := c.db.Cancel(ctx, id)
			if err != nil {
				return err
			}
			return c.printAction(ctx, "Cancelled", k)
		}),
	}
	c.jsonFlag(cmd)
	return cmd
}
