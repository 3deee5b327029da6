package taskfile

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tickq/tickq/worker"
	"github.com/tickq/tickq/worker/command"
	"github.com/tickq/tickq/worker/httpcall"
	"github.com/tickq/tickq/worker/sqlexec"
)

// Handlers are a file's actions, made ready for this machine.
type Handlers struct {
	register map[string]func(*worker.Worker) // By task name.
}

// Prepare builds the handlers of the tasks in these queues, or of all tasks if
// none is named. Only their variables and users need to exist on this machine.
// An error is a store.ErrInvalid with one line for each problem.
func (f *File) Prepare(queues []string) (*Handlers, error) {
	h, r := &Handlers{map[string]func(*worker.Worker){}}, report{path: f.Path}
	for i := range f.Tasks {
		task := &f.Tasks[i]
		switch name := task.Name; {
		case len(queues) > 0 && !slices.Contains(queues, task.QueueName()):
		case task.Script != nil:
			script := *task.Script
			h.register[name] = func(w *worker.Worker) { _ = sqlexec.Register(w, name, script) } // Parse has checked it.
		default:
			handler, err := task.handler()
			r.check(task.at, err)
			h.register[name] = func(w *worker.Worker) { w.Handle(name, handler) }
		}
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	return h, nil
}

// Install gives w the handlers, and takes away those of previous, which may be
// nil, that are gone. Ticks that are running go on as they began.
func (h *Handlers) Install(w *worker.Worker, previous *Handlers) {
	for _, register := range h.register {
		register(w)
	}
	if previous == nil {
		return
	}
	for name := range previous.register {
		if h.register[name] == nil {
			w.Remove(name)
		}
	}
}

// handler builds a command's or a call's.
func (a *Action) handler() (worker.Handler, error) {
	if a.Command != nil {
		return command.New(*a.Command)
	}
	return httpcall.New(*a.Call)
}

// AlertHandler builds on_alert's handler, or returns nil if the file has none.
// Its tick's arguments are the alert, as JSON with "subject" and "text".
func (f *File) AlertHandler() (worker.Handler, error) {
	if f.OnAlert == nil {
		return nil, nil
	}
	r := report{path: f.Path}
	handler, err := f.OnAlert.handler()
	if !r.check(f.OnAlert.at, err) {
		return nil, r.err()
	}
	if f.OnAlert.Command != nil {
		return alertCommand(*f.OnAlert.Command), nil
	}
	return handler, nil
}

// alertCommand hands each alert over as mail(1) wants it: the subject in a
// variable, and the text as input.
func alertCommand(base command.Command) worker.Handler {
	return func(ctx context.Context, t worker.Tick) error {
		var alert struct{ Subject, Text string }
		if err := json.Unmarshal(t.Args, &alert); err != nil {
			return fmt.Errorf("decode alert: %w", err)
		}
		c := base
		c.Env = map[string]string{"TICKQ_ALERT_SUBJECT": Literal(strings.ReplaceAll(alert.Subject, "\x00", ""))}
		maps.Copy(c.Env, base.Env)
		if c.Stdin == "" {
			c.Stdin = alert.Text
		}
		run, err := command.New(c)
		if err != nil {
			return err
		}
		return run(ctx, t)
	}
}

// Literal writes text so that a worker finds no ${VAR} to fill in.
func Literal(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// hideSecrets keeps each ${VAR} from the commands that do not ask for it. They share
// one list, since a command gets what its own env names whatever the list says.
func (f *File) hideSecrets() {
	var used []string
	for _, a := range f.actions() {
		used = append(used, a.uses()...)
	}
	slices.Sort(used)
	used = slices.Compact(used)
	for _, a := range f.actions() {
		if a.Command != nil {
			a.Command.Hide = used
		}
	}
}
