package main

import "github.com/spf13/cobra"

func (c *cli) producerCommand() *cobra.Command {
	return c.serviceCommand(&service{produces: true}, &cobra.Command{
		Use:   "producer",
		Short: "Make ticks for workers to run",
		Long: `Declare the file's tasks, and make their ticks. Run one on each node: they need no leader,
any one is enough, and each due time still gets one tick.

SIGTERM or SIGINT exits 0. SIGHUP reloads the file, and a bad file changes nothing.`,
		Example: "  tickq producer --db mysql://tickq@db.internal/app",
	})
}
