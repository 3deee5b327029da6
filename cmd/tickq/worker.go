package main

import "github.com/spf13/cobra"

func (c *cli) workerCommand() *cobra.Command {
	return c.serviceCommand(&service{works: true}, &cobra.Command{
		Use:   "worker",
		Short: "Run the ticks that producers make",
		Long: `Claim the ticks of the file's tasks, run them and record the outcomes. Run as many workers
as the work needs. Commands, URLs and SQL come only from this worker's own file.

` + signalHelp,
		Example: `  tickq worker --db mysql://tickq@db.internal/app --concurrency 50
  tickq worker --queue default --queue reports=2 --stop-timeout 25s`,
	})
}
