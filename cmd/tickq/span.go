package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickq/tickq/cmd/internal/display"
	"github.com/tickq/tickq/producer"
	"github.com/tickq/tickq/store"
)

const timeHelp = `A TIME is RFC 3339 (2030-01-31T09:00:00Z), a date or a wall time (2030-01-31,
"2030-01-31 09:00") in each task's own zone, an age (24h, 7d), or "now".`

// selection is the flags that pick fire times.
type selection struct {
	task         string
	since, until producer.Moment
}

func (c *cli) selectionFlags(cmd *cobra.Command, s *selection) {
	cmd.Flags().Func("task", "only this `TASK`", func(name string) error {
		if s.task != "" && s.task != name {
			return usagef("give one task, or none for all")
		}
		if s.task = name; name == "" { // An unset variable in a script must not select every task.
			return usagef("the name is empty")
		}
		return nil
	})
	_ = cmd.RegisterFlagCompletionFunc("task", c.completeTask)
	spanFlags(cmd, s)
}

func spanFlags(cmd *cobra.Command, s *selection) {
	timeFlag(cmd, &s.since, "since", "fire times from this `TIME` on")
	timeFlag(cmd, &s.until, "until", "fire times before this `TIME`")
}

// span is a selection at one instant of the database's clock.
type span struct {
	selection
	now time.Time
	// widest holds the fire times of every task. If zoned is set, it holds more than each task's own.
	widest store.Filter
	zoned  bool
}

func (c *cli) spanOf(ctx context.Context, picked selection) (s span, err error) {
	east, west := time.FixedZone("", 14*60*60), time.FixedZone("", -12*60*60)
	zone := time.UTC
	if picked.task != "" {
		record, err := c.findTask(ctx, picked.task)
		if err != nil {
			return s, err
		}
		zone = zoneOf(&record.Task)
		east, west = zone, zone
	}
	now, err := c.db.Now(ctx)
	if err != nil {
		return s, err
	}
	since, until := picked.since.Resolve(now, zone), picked.until.Resolve(now, zone)
	if !until.IsZero() && !since.Before(until) {
		return s, usagef("since (%s) is not before until (%s), which is exclusive", display.Time(since, zone), display.Time(until, zone))
	}
	widest := store.Filter{Task: picked.task, Since: picked.since.Resolve(now, east), Until: picked.until.Resolve(now, west)}
	return span{picked, now, widest, !widest.Since.Equal(since) || !widest.Until.Equal(until)}, nil
}

// touches reports whether the fire times from first to last, of a task in this zone, reach into the span.
func (s span) touches(first, last time.Time, zone *time.Location) bool {
	return !last.Before(s.since.Resolve(s.now, zone)) && (s.until.IsZero() || first.Before(s.until.Resolve(s.now, zone)))
}
