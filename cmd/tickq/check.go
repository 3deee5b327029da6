package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/tickq/tickq/cmd/internal/display"
	"github.com/tickq/tickq/cmd/internal/taskfile"
	"github.com/tickq/tickq/producer"
	"github.com/tickq/tickq/store"
)

func (c *cli) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Validate the task file, and show what it would change",
		Long: `Validate the task file, and say in plain words when each task fires. No ${VAR} needs to be set.
Given a database, also show what the file would change there. It writes nothing.

Exit 2 for a bad file, else 0.`,
		Example: `  tickq check
  tickq check -f deploy/tickq.yaml --db mysql://tickq@db.internal/app`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			file, err := taskfile.Load(c.file)
			if err != nil {
				return err
			}
			return c.describeFile(file)
		},
	}
	c.jsonFlag(cmd)
	return cmd
}

// checkedTask is a line of check's JSON.
type checkedTask struct {
	Task     string             `json:"task"`
	Fires    string             `json:"fires"`
	Zone     string             `json:"zone"`
	NextFire store.OptionalTime `json:"next_fire_time"`
}

func (c *cli) describeFile(file *taskfile.File) error {
	table, now := display.NewTable(c.stdout, "TASK", "NEXT", "ZONE", "FIRES"), time.Now()
	for _, task := range file.StoreTasks() {
		zone, err := task.Location()
		if err != nil {
			return err
		}
		line := checkedTask{Task: task.Name, Fires: producer.Describe(&task), Zone: zone.String()}
		if s, _ := producer.ScheduleOf(&task); s != nil {
			if next, ok := s.Next(now); ok {
				line.NextFire.Time = next
			}
		}
		if c.json {
			err = c.printJSON(line)
		} else {
			err = table.Add(line.Task, display.Time(line.NextFire.Time, zone), line.Zone, line.Fires)
		}
		if err != nil {
			return err
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, warning := range file.Warnings {
		c.notef("Warning: %s", warning)
	}
	if !c.json {
		c.printf("%s is valid, with %s.", file.Path, display.Count(len(file.Tasks), "task"))
	}
	return nil
}
