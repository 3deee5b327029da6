//go:build unix

// Package proc runs the child processes of a test, and ends them with it.
package proc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience is generous, since it only matters when a test fails.
const patience = 90 * time.Second

// Process is a child whose output goes to a file. A pipe would stall it, or keep
// Wait from returning while its own children live.
type Process struct {
	// Name is what the test calls it.
	Name string

	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
	err     error
}

// Start starts cmd. When the test ends the process is killed, and the test fails
// if the process reported a data race.
func Start(t testing.TB, name string, cmd *exec.Cmd) (*Process, error) {
	log, err := os.CreateTemp(t.TempDir(), "log")
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // The child has its own copy.
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, diesWithParent()
	cmd.Env = append(cmd.Environ(), "GORACE=atexit_sleep_ms=0")
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	p := &Process{Name: name, cmd: cmd, logPath: log.Name(), exited: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if _, report, raced := strings.Cut(p.Log(), "WARNING: DATA RACE"); raced {
			t.Errorf("%s has a data race:%.6000s", name, report)
		}
	})
	return p, nil
}

// Signal sends a signal, unless the process has exited.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill sends SIGKILL to this process alone, and waits until it is gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait returns nil once the process exits with status 0. One that will not end is
// made to log its goroutines.
func (p *Process) Wait() error {
	select {
	case <-p.exited:
		return p.err
	case <-time.After(patience):
		p.Signal(syscall.SIGQUIT)
		p.Signal(syscall.SIGCONT)
		<-p.exited
		return errors.New("did not exit")
	}
}

// CPU returns the processor time that a process used. It must have exited.
func (p *Process) CPU() time.Duration {
	return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
}

// Log returns all that the process has written so far.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.logPath) // It lasts as long as the test.
	return string(text)
}

// Tail returns the end of the log.
func (p *Process) Tail() string {
	const size = 1500
	log := p.Log()
	return log[max(len(log)-size, 0):]
}
