package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"
)

const (
	// completionTime is how long a person's shell may hang on a database that is away.
	completionTime = 2 * time.Second
	maxCompletions = 1000
)

// completeTask offers the names of the database's tasks.
func (c *cli) completeTask(cmd *cobra.Command, _ []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTime)
	defer cancel()
	cmd.SetContext(ctx)
	_ = c.onDatabase(func(ctx context.Context) error {
		for record := range c.allTasks(ctx, prefix) {
			if names = append(names, record.Task.Name); len(names) == maxCompletions {
				break
			}
		}
		return nil
	})(cmd, nil)
	return names, cobra.ShellCompDirectiveNoFileComp
}

// completeTaskArg is completeTask for a command whose first argument is a task.
func (c *cli) completeTaskArg(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return c.completeTask(cmd, args, prefix)
}

func completeWords(cmd *cobra.Command, flag string, words ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}
