package main

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickq/tickq/cmd/internal/timearg"
	"github.com/tickq/tickq/producer/schedule"
	"github.com/tickq/tickq/store"
)

// argsBetween checks the count of arguments against the command's usage line.
func argsBetween(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least && cmd.Flags().Lookup("follow") != nil && cmd.Flags().Changed("file"):
			return usagef("-f names the task file: write --follow")
		case len(args) < least:
			return usagef("an argument is missing: write %s", cmd.UseLine())
		case len(args) > most:
			return usagef("the argument %.60q is one too many: write %s, with quotes round a value that has blanks", args[most], cmd.UseLine())
		}
		return nil
	}
}

var noArgs = argsBetween(0, 0)

// oneArg takes a command's only argument.
func oneArg(into *string) cobra.PositionalArgs {
	return cobra.MatchAll(argsBetween(1, 1), func(_ *cobra.Command, args []string) error {
		*into = args[0]
		return nil
	})
}

// oneTick takes a command's only argument as a tick's number.
func oneTick(into *int64) cobra.PositionalArgs {
	return cobra.MatchAll(argsBetween(1, 1), func(_ *cobra.Command, args []string) (err error) {
		*into, err = parseTick(args[0])
		return err
	})
}

func parseTick(text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil || id < 1 {
		return 0, usagef("%.60q is not the number of a tick: tickq ticks lists them", text)
	}
	return id, nil
}

func timeFlag(cmd *cobra.Command, into *timearg.Time, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		*into, err = timearg.Parse(text)
		return err
	})
}

func durationFlag(cmd *cobra.Command, into *time.Duration, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		if *into, err = schedule.ParseDuration(text); err == nil && (*into < 0 || *into > store.MaxDuration) {
			return usagef("%s is not between 0s and 100 years", text)
		}
		return err
	})
}

func stateNames(states []store.State) (names []string) {
	for _, state := range states {
		names = append(names, string(state))
	}
	return names
}

func parseState(text string, allowed []store.State) (store.State, error) {
	state := store.State(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains(allowed, state) {
		return "", notOneOf(text, stateNames(allowed))
	}
	return state, nil
}

func notOneOf(text string, allowed []string) error {
	return usagef("%.40q is unknown%s", text, hint(text, allowed, "write one of "+strings.Join(allowed, ", ")))
}

const timeHelp = `A TIME is RFC 3339 (2030-01-31T09:00:00Z), a date or wall time in the task's zone
(2030-01-31, "2030-01-31 09:00"), an age (24h, 7d), or "now".`

// selection is the flags that pick fire times.
type selection struct {
	task         string
	since, until timearg.Time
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

// filter checks the selection against the database.
func (c *cli) filter(ctx context.Context, s selection) (store.Filter, error) {
	if s.task != "" {
		if _, err := c.findTask(ctx, s.task); err != nil {
			return store.Filter{}, err
		}
	}
	span, err := timearg.Resolve(ctx, c.db, s.task, s.since, s.until)
	if span.AssumedUTC {
		c.notef("The tasks' zones differ, so a time with no offset is read as UTC. With --task it is read in that task's zone.")
	}
	return store.Filter{Task: s.task, Since: span.Since, Until: span.Until}, err
}

func requireFlags(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, _ []string) error {
		for _, name := range names {
			if !cmd.Flags().Changed(name) {
				return usagef("--%s is missing: write %s", name, cmd.UseLine())
			}
		}
		return nil
	}
}
