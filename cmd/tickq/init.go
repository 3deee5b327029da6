package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/tickq/tickq/cmd/internal/taskfile"
)

func (c *cli) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write a starter task file",
		Long:  "Write a commented task file to begin with. It never replaces a file.",
		Example: `  tickq init
  tickq init -f /etc/tickq/tickq.yaml`,
		Args: noArgs,
		RunE: func(*cobra.Command, []string) error {
			file, err := os.OpenFile(c.file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) //nolint:gosec // Secrets stay out of it, in ${VAR}.
			if errors.Is(err, fs.ErrExist) {
				return usagef("%s exists already: name another file with -f", c.file)
			} else if err != nil {
				return fmt.Errorf("write task file: %w", err)
			}
			_, err = file.Write(taskfile.Starter())
			if err := errors.Join(err, file.Close()); err != nil {
				return errors.Join(fmt.Errorf("write task file: %w", err), os.Remove(c.file))
			}
			run := "tickq run"
			if c.file != defaultFile {
				run += " -f " + c.file
			}
			c.printf("Wrote %s. Start it with: %s", c.file, run)
			return nil
		},
	}
}
