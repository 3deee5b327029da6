package main

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/tickq/tickq/producer"
	"github.com/tickq/tickq/store"
)

func (c *cli) triggerCommand() *cobra.Command {
	var task, args string
	var wait bool
	cmd := &cobra.Command{
		Use:   "trigger TASK",
		Short: "Run a task now",
		Long: `Make a manual tick for now, one for each shard. A worker runs it when it is its turn, also
while the task is paused. The schedule does not change.`,
		Example: `  tickq trigger hot-list
  tickq trigger export --args '{"customer": 42}' --wait`,
		Args:              oneArg(&task),
		ValidArgsFunction: c.completeTaskArg,
		RunE: c.changingDatabase(func(ctx context.Context) error {
			if _, err := c.findTask(ctx, task); err != nil {
				return err
			}
			ticks, err := producer.Trigger(ctx, c.db, task, json.RawMessage(args))
			if err != nil {
				return err
			}
			for _, k := range ticks {
				if !wait || !c.json {
					if err := c.printAction(ctx, "Triggered", k); err != nil {
						return err
					}
				}
			}
			c.explainWait(ctx, ticks)
			if !wait {
				return nil
			}
			return c.await(ctx, ticks)
		}),
	}
	cmd.Flags().StringVar(&args, "args", "", "`JSON` for the handler, in place of the task's own")
	cmd.Flags().BoolVar(&wait, "wait", false, "wait for the end, and exit 1 unless every shard is done")
	c.jsonFlag(cmd)
	return cmd
}

// await prints the ticks once they have ended, and fails unless all are done.
func (c *cli) await(ctx context.Context, ticks []store.Tick) (verdict error) {
	var ids []int64
	for _, k := range ticks {
		ids = append(ids, k.ID)
	}
	_ = c.stdout.Flush()
	ticks, err := c.db.Await(ctx, ids...)
	if err != nil {
		return err
	}
	for _, k := range ticks {
		if c.json {
			_ = c.printJSON(k)
		} else {
			c.printf("Tick %d %s", k.ID, withReason("is "+string(k.State), k.Reason))
		}
		if k.State != store.Done {
			c.notef("For its output: tickq logs %d", k.ID)
			verdict = errReported
		}
	}
	return verdict
}
