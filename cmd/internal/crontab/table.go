package crontab

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tickq/tickq/cmd/internal/taskfile"
	"github.com/tickq/tickq/producer/schedule"
	"github.com/tickq/tickq/worker/command"
)

const blanks = " \t"

// A table is a crontab, as far as it has been read.
type table struct {
	name   string
	system bool

	entries  []entry
	notes    []string
	comments []string // Since the last entry.

	line    int
	env     map[string]string
	envSize int // Of all entries' variables together.
	wrong   []error
}

// errReboot marks a line that is right for cron, but has no counterpart.
var errReboot = errors.New("@reboot has no fire time in a cluster: start the command from the machine's service manager")

func (t *table) read(text []byte) error {
	if len(text) > MaxSize {
		return fmt.Errorf("%s: is larger than the limit, %d MiB", t.name, MaxSize>>20)
	}
	t.env = map[string]string{}
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\uFEFF")) {
		t.line++
		line = strings.TrimLeft(strings.TrimRight(line, "\r\n"), blanks)
		if strings.ContainsAny(line, "\x00\r") {
			return t.errorf("has a NUL or a lone carriage return: save the file as plain text in UTF-8, with LF or CRLF line ends")
		}
		if err := t.readLine(line); err != nil {
			t.leaveOut(line, err)
		}
		if len(t.entries) > maxCommands {
			return t.errorf("there are more commands than the limit, %d", maxCommands)
		}
		if t.envSize > taskfile.MaxSize {
			return t.errorf("written out for each command, the variables are larger than the limit, %d MiB", taskfile.MaxSize>>20)
		}
	}
	if len(t.entries) == 0 { // Then it is hardly a crontab.
		return errors.Join(t.wrong[:min(len(t.wrong), 10)]...)
	}
	return nil
}

// errorf and note must not quote a command or a value, which may hold a password.
func (t *table) errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", t.name, t.line, fmt.Errorf(format, args...))
}

func (t *table) note(format string, args ...any) {
	t.notes = append(t.notes, t.errorf(format, args...).Error())
}

// leaveOut reports a line, and keeps it as a comment.
func (t *table) leaveOut(line string, why error) {
	t.note("not carried over: %w", why)
	t.comments = append(t.comments, "# Not carried over: "+line)
	if !errors.Is(why, errReboot) && !errors.Is(why, errNever) {
		t.wrong = append(t.wrong, t.errorf("%w", why))
	}
}

var assignment = regexp.MustCompile(`^([^\s='"]+|"[^"=]+"|'[^'=]+')[ \t]*=[ \t]*(.*?)[ \t]*$`)

func (t *table) readLine(line string) error {
	switch {
	case strings.TrimSpace(line) == "":
		return nil
	case line[0] == '#':
		t.comments = append(t.comments, line)
		return nil
	case !utf8.ValidString(line):
		return errors.New("the line is not UTF-8, which a task file is")
	}
	if m := assignment.FindStringSubmatch(line); m != nil {
		return t.assign(strings.Trim(m[1], `"'`), m[2])
	}
	e, err := t.readEntry(line)
	if err != nil {
		return err
	}
	e.env, e.comments, t.comments = maps.Clone(t.env), t.comments, nil
	t.entries = append(t.entries, e)
	for name, value := range e.env {
		t.envSize += len(name) + len(value) + len("      : \n")
	}
	return nil
}

// settings are the variables that speak to cron itself, with no counterpart here.
var settings = map[string]string{
	"MAILTO":       "tickq sends no mail: read output with tickq logs, and set on_alert to hear of failures",
	"MAILFROM":     "tickq sends no mail",
	"RANDOM_DELAY": "set jitter to spread the starts",
	"TZ":           "cron ignores it for the times, and so does the task file; to move them, set zone",
}

func (t *table) assign(name, value string) error {
	if value != "" && strings.Contains(`"'`, value[:1]) {
		if len(value) < 2 || value[len(value)-1] != value[0] {
			return errors.New("the value's quote does not close at the end of the line; cron allows no comment there")
		}
		value = value[1 : len(value)-1]
	}
	if name == "LOGNAME" {
		return errors.New("cron does not let a crontab set LOGNAME")
	}
	if strings.ContainsAny(name, ":"+blanks) || (command.Command{Shell: "true", Env: map[string]string{name: ""}}).Check() != nil {
		return errors.New("a task cannot set a variable of this name")
	}
	if advice, ok := settings[name]; ok {
		t.note("%s is carried over only as a variable: %s", name, advice)
	}
	t.env[name] = value
	return nil
}

// checkZone refuses an entry whose times would be read in a zone that they were not meant for.
func (t *table) checkZone() error {
	if _, err := schedule.LoadZone(t.env["CRON_TZ"]); err != nil {
		return fmt.Errorf("CRON_TZ above: %w", err)
	}
	return nil
}
