package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// ownCommands lists the commands that run something, less those that cobra adds.
func ownCommands(parent *cobra.Command) (commands []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.Name() == "help" || cmd.Name() == "completion" {
			continue
		}
		if commands = append(commands, ownCommands(cmd)...); !cmd.HasSubCommands() {
			commands = append(commands, cmd)
		}
	}
	return commands
}

var exampleWord = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)

func TestEveryCommandHasExamplesThatItAccepts(t *testing.T) {
	for _, cmd := range ownCommands(new(cli).rootCommand()) {
		// An example ends at a redirection, or at the blanks before a remark.
		examples := regexp.MustCompile(`(?m)`+cmd.CommandPath()+`(.*?)( > |   |$)`).FindAllStringSubmatch(cmd.Example, -1)
		if len(examples) == 0 {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for _, example := range examples {
			var args []string
			for _, word := range exampleWord.FindAllString(example[1], -1) {
				args = append(args, strings.Trim(word, `'"`))
			}
			fresh, _, _ := new(cli).rootCommand().Find(strings.Fields(cmd.CommandPath())[1:])
			err := fresh.ParseFlags(args)
			if err == nil {
				err = fresh.ValidateArgs(fresh.Flags().Args())
			}
			if err != nil {
				t.Errorf("%s: %v", example[0], err)
			}
		}
	}
}

func TestTheManualNamesEveryCommandAndFlag(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, cmd := range ownCommands(new(cli).rootCommand()) {
		words := []string{"`" + strings.TrimPrefix(cmd.CommandPath(), "tickq ")}
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if f.Shorthand != "" {
				words = append(words, " -"+f.Shorthand)
			} else {
				words = append(words, "--"+f.Name)
			}
		})
		for _, word := range words {
			if !strings.Contains(string(manual), word) {
				t.Errorf("the manual lacks %q, of %s", word, cmd.CommandPath())
			}
		}
	}
}
