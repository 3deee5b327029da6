package main

import (
	"context"
	"errors"
	"math"
	"os"
	"os/exec"
	"strconv"
	"sync"
)

// member is the workload that scale gives its child processes.
const member = "member"

// scale drains n ticks with several worker processes. It is timed by the stored
// rows, from the first start to the last end.
func (b *bench) scale(ctx context.Context) (figures, error) {
	if _, err := b.storeBacklog(ctx); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	running, stop := context.WithCancelCause(ctx)
	var children sync.WaitGroup
	for range b.workers {
		child := exec.CommandContext(running, self, "--slots", strconv.Itoa(b.slots), "--handler", b.handler, member)
		child.Env, child.Stderr = append(os.Environ(), "TICKQ_DB="+b.db.address), os.Stderr
		child.Cancel = func() error { return child.Process.Signal(os.Interrupt) }
		children.Go(func() { stop(child.Run()) })
	}
	err = await(running, func() (bool, error) {
		left, err := b.db.count(ctx, `SELECT EXISTS (SELECT 1 FROM tickq_ready) OR EXISTS (SELECT 1 FROM tickq_claims)`)
		return left == 0, err
	})
	stop(nil)
	children.Wait()
	if err != nil {
		return nil, err
	}
	microseconds, err := b.db.count(ctx, `SELECT MAX(finished_at) - MIN(started_at) FROM tickq_ticks WHERE `+measured)
	return figures{"per_second": math.Round(float64(b.n) * 1e6 / float64(microseconds)), "workers": b.workers}, errors.Join(err, b.expectDrained(ctx))
}

// serve is a node that runs until it is interrupted.
func (b *bench) serve(ctx context.Context) (figures, error) {
	running, stop, err := b.start(ctx, nil, &hooks{})
	if err != nil {
		return nil, err
	}
	<-running.Done()
	if stop(); ctx.Err() == nil {
		return nil, context.Cause(running)
	}
	return figures{}, nil
}
