package main

import (
	"context"

	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/tickq/tickq/cmd/internal/display"
	"github.com/tickq/tickq/store"
)

func (c *cli) logsCommand() *cobra.Command {
	var id int64
	var follow bool
	cmd := &cobra.Command{
		Use:   "logs TICK",
		Short: "Show a tick's attempts and their output",
		Long: `Show each attempt of a tick with its outcome and the first and last 32 KiB of its output.
On a terminal, control characters are spelt out; a pipe or a file gets the bytes as they were.`,
		Example: `  tickq logs 1042
  tickq logs 1042 --follow`,
		Args: oneTick(&id),
		RunE: c.onDatabase(func(ctx context.Context) error {
			view := &logView{cli: c, output: c.stdout}
			if isTerminal(os.Stdout) {
				view.output = safeWriter{c.stdout}
			}
			return c.poll(ctx, func() (bool, error) {
				k, attempts, err := c.db.Attempts(ctx, id)
				if err != nil {
					return false, err
				}
				last := !follow || k.State.Ended()
				return last, view.update(ctx, k, attempts, last)
			})
		}),
	}
	cmd.Flags().BoolVar(&follow, "follow", false, "go on until the tick ends")
	c.jsonFlag(cmd)
	return cmd
}

// logView prints each part of a tick's attempts once, however often it is shown them.
type logView struct {
	*cli
	output io.Writer
	// named is set once the tick has been named, and closed is the last attempt that is printed in full.
	named  bool
	closed int
	// opened is the attempt being printed, and seen the count of its bytes so far.
	opened, seen int
	midLine      bool
}

func (v *logView) update(ctx context.Context, k store.Tick, attempts []store.Attempt, last bool) error {
	if !v.named && !v.json {
		v.printf("== %s", v.nameTick(ctx, k))
	}
	v.named = true
	for _, a := range attempts {
		if a.Number <= v.closed {
			continue
		}
		whole := last || a.State != store.Running
		if whole {
			v.closed = a.Number
		}
		if !v.json {
			v.printAttempt(a, v.zone(ctx, k.Task), whole)
		} else if whole {
			if err := v.printJSON(a); err != nil {
				return err
			}
		}
	}
	// A tick that never started, waits for a retry or was resolved has more to say than its attempts.
	if n := len(attempts); last && !v.json && (n == 0 || attempts[n-1].State != k.State || attempts[n-1].Reason != k.Reason) {
		v.printf("== %s", withReason("the tick is "+string(k.State), k.Reason))
	}
	return nil
}

func (v *logView) printAttempt(a store.Attempt, zone *time.Location, whole bool) {
	if v.opened != a.Number {
		v.endLine()
		v.printf("== attempt %d started at %s on %s", a.Number, display.Time(a.StartedAt, zone), a.Node)
		v.opened, v.seen = a.Number, 0
	}
	if !whole {
		a.Output = withoutHalfCharacter(a.Output)
	}
	var text string
	if text, v.seen = unseen(a.Output, v.seen); text != "" {
		_, _ = io.WriteString(v.output, text)
		v.midLine = !strings.HasSuffix(text, "\n")
	}
	if !whole {
		return
	}
	outcome := string(a.State)
	if !a.FinishedAt.IsZero() {
		outcome += " after " + display.Duration(a.FinishedAt.Sub(a.StartedAt))
	}
	v.endLine()
	v.printf("== attempt %d %s", a.Number, withReason(outcome, a.Reason))
}

func (v *logView) endLine() {
	if v.midLine {
		v.printf("")
	}
	v.midLine = false
}

func withoutHalfCharacter(text string) string {
	for i := max(len(text)-utf8.UTFMax+1, 0); i < len(text); i++ {
		if !utf8.FullRuneInString(text[i:]) {
			return text[:i]
		}
	}
	return text
}

// cutMark stands in the middle of an output whose middle was not kept.
var cutMark = regexp.MustCompile(`\n\[tickq: (\d+) bytes left out\]\n`)

// unseen returns what an attempt wrote after its first seen bytes, and how many it has written in all.
func unseen(output string, seen int) (text string, total int) {
	const reach = 64
	head, tail, missing := output, "", 0
	from := max(len(output)/2-reach, 0)
	if at := cutMark.FindStringSubmatchIndex(output[from:min(from+2*reach, len(output))]); at != nil {
		head, tail = output[:from+at[0]], output[from+at[1]:]
		missing, _ = strconv.Atoi(output[from+at[2] : from+at[3]])
	}
	tailStart := len(head) + missing
	text = head[min(seen, len(head)):]
	if skipped := tailStart - max(seen, len(head)); skipped > 0 {
		text += "\n[tickq: " + strconv.Itoa(skipped) + " bytes left out]\n"
	}
	return text + tail[min(max(seen-tailStart, 0), len(tail)):], max(tailStart+len(tail), seen)
}
