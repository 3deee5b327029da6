package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/tickq/tickq/migrations"
	"github.com/tickq/tickq/store"
)

// idle measures a node with n tasks and none due. The server must have no other clients.
func (b *bench) idle(ctx context.Context) (figures, error) {
	const settling, span = 3 * time.Second, 15 * time.Second
	if b.db.Dialect() != migrations.MySQL {
		return nil, errors.New("idle needs a server, which counts statements")
	}
	running, stop, err := b.start(ctx, b.makeTasks(b.n, hourly(time.Now().Add(-time.Minute)), store.CatchUpLatest), &hooks{})
	if err != nil {
		return nil, err
	}
	defer stop()
	var statements [2]int
	for i, pause := range []time.Duration{settling, span} {
		select {
		case <-time.After(pause):
		case <-running.Done():
			return nil, context.Cause(running)
		}
		if statements[i], err = b.db.counter(ctx, "Questions"); err != nil {
			return nil, err
		}
	}

	const probes = 1
	rss, err := processMegabytes("VmRSS")
	return figures{"statements_per_second": round(float64(statements[1]-statements[0]-probes) / span.Seconds()), "rss_mb": rss}, err
}

func processMegabytes(field string) (float64, error) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0, err
	}
	var kilobytes float64
	_, rss, _ := strings.Cut(string(status), field+":")
	_, err = fmt.Sscan(rss, &kilobytes)
	return round(kilobytes / 1024), err
}
