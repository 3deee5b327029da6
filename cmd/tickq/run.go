package main

import "github.com/spf13/cobra"

const signalHelp = `SIGTERM or SIGINT claims no more ticks, lets the running ones finish and exits 0; a second
one interrupts them. SIGHUP reloads the file, and a bad file changes nothing.`

func (c *cli) runCommand() *cobra.Command {
	return c.serviceCommand(&service{produces: true, works: true}, &cobra.Command{
		Use:   "run",
		Short: "Make ticks and run them: a producer and a worker in one",
		Long: `Make the ticks of the file's tasks, and run them. Start it on as many machines as you like:
each due time runs on one. With no database named, it uses sqlite:tickq.db, which covers one
machine.

` + signalHelp,
		Example: `  tickq run
  tickq run -f /etc/tickq/tickq.yaml --db mysql://tickq@db.internal/app --listen 127.0.0.1:8080`,
	})
}
