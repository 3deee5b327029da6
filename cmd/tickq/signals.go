package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// signals are what a service is told from outside.
type signals struct {
	// stopping ends at the first SIGTERM or SIGINT, and interrupted at the second.
	stopping, interrupted context.Context
	// reload holds a SIGHUP that has not been acted on.
	reload chan os.Signal
}

// catchSignals catches them for the rest of the process's life.
func catchSignals(ctx context.Context) signals {
	stopping, stop := context.WithCancel(ctx)
	interrupted, interrupt := context.WithCancel(ctx)
	ends, reload := make(chan os.Signal, 2), make(chan os.Signal, 1)
	signal.Notify(ends, os.Interrupt, syscall.SIGTERM)
	signal.Notify(reload, syscall.SIGHUP)
	go func() {
		<-ends
		stop()
		<-ends
		interrupt()
		signal.Stop(ends) // A third ends the process.
	}()
	return signals{stopping, interrupted, reload}
}
