package command

import (
	"context"
	"time"
)

const (
	// Nothing announces that a group has emptied, so it is looked at this often.
	groupPoll = 10 * time.Millisecond
	// deathWait bounds the wait for killed processes, since one in disk I/O, or a
	// zombie that nobody reaps, still counts as a member of its group.
	deathWait = 200 * time.Millisecond
	// exitNotice is how long news of an exit may take. A worker that wakes from a
	// freeze learns at once that its command has ended and that it must stop it.
	exitNotice = 50 * time.Millisecond
)

// supervise waits for a command to end, and reports whether it was told to. Only a
// command that succeeds may leave processes behind, so a retry never meets any.
func supervise(ctx context.Context, kill <-chan struct{}, g *group) (stopped bool, err error) {
	defer g.release()
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		err = g.wait()
	}()

	select {
	case <-exited:
	case <-ctx.Done():
		select {
		case <-exited:
		case <-time.After(exitNotice):
			stopped = true
		}
	}
	if !stopped && err == nil {
		return false, nil
	}
	if stopped {
		g.terminate()
		select {
		case <-exited:
			awaitEmpty(g, kill) // A shell dies at once, while its children are still cleaning up.
		case <-kill:
		}
	}
	g.kill()
	<-exited
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), deathWait)
	defer cancel()
	awaitEmpty(g, patience.Done())
	return stopped, err
}

func awaitEmpty(g *group, giveUp <-chan struct{}) {
	for !g.empty() {
		select {
		case <-giveUp:
			return
		case <-time.After(groupPoll):
		}
	}
}
