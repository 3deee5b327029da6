package main

import (
	"context"
	"errors"
	"time"

	"github.com/tickq/tickq/store"
	"github.com/tickq/tickq/store/node"
)

const longestPoll = 500 * time.Millisecond

// poll calls look, ever less often, until it reports the end. Once it has
// succeeded, it outlasts an outage of the database.
func (c *cli) poll(ctx context.Context, look func() (ended bool, err error)) error {
	var answered, away bool
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, longestPoll) {
		ended, err := look()
		switch {
		case answered && errors.Is(err, store.ErrUnreachable):
			if !away {
				c.notef("Still waiting: %v", err)
			}
		case err != nil || ended:
			return err
		}
		answered, away = true, err != nil
		if err := c.stdout.Flush(); err != nil {
			return err
		}
		if !node.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}
