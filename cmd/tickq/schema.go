package main

import (
	"github.com/spf13/cobra"

	"github.com/tickq/tickq/cmd/internal/taskfile"
)

func (c *cli) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the task file's JSON Schema, for editors",
		Long: `Print the task file's JSON Schema. An editor with the YAML language server uses it when the
task file starts with: # yaml-language-server: $schema=tickq.schema.json`,
		Example: "  tickq schema > tickq.schema.json",
		Args:    noArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := c.stdout.Write(taskfile.Schema())
			return err
		},
	}
}
