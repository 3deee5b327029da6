package crontab

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/tickq/tickq/producer/schedule"
)

// An entry is a line that runs a command.
type entry struct {
	schedule string
	user     string
	command  string
	stdin    string
	env      map[string]string // What the lines above it set.
	comments []string
}

var (
	// A leading "-" only keeps cronie from logging the run.
	times    = regexp.MustCompile(`^-?(@[A-Za-z]+|[\d*][\w*/,~-]*(?:[ \t]+[\w*?][\w*/,~#-]*){4})(?:[ \t]+(.*))?$`)
	userName = regexp.MustCompile(`^(\w[\w.@-]*\$?)[ \t]+(.*)$`)
	oneMore  = regexp.MustCompile(`^(?:\?|[\d*][\d*/,-]*)[ \t]`)
	wideStep = regexp.MustCompile(`/\d+`)

	errNever = errors.New("no such day exists, so cron never ran it")
)

func (t *table) readEntry(line string) (e entry, err error) {
	m := times.FindStringSubmatch(line)
	if m == nil {
		return e, errors.New("the line is neither NAME=value nor five time fields and a command")
	}
	if e.schedule, err = t.readTimes(m[1]); err != nil {
		return e, err
	}
	rest := m[2]
	if t.system {
		if m = userName.FindStringSubmatch(rest); m == nil {
			return e, errors.New("a system crontab needs a user and a command after the times: is --system right?")
		}
		e.user, rest = m[1], m[2]
	} else if oneMore.MatchString(rest) {
		return e, errors.New("the line has more than cron's five time fields: write it in the task file, which takes six or seven")
	} else if first := strings.Fields(rest); len(first) > 1 && (first[0] == "root" || first[0] == "www-data") {
		t.note("the command starts with a user's name: if this is a system crontab, import it with --system")
	}
	if e.command, e.stdin = splitInput(rest); strings.TrimSpace(e.command) == "" {
		return e, errors.New("there is no command after the times")
	}
	if strings.Contains(rest, `\\`) {
		t.note(`\\ in a command became \, as with Debian's cron; check it if yours is another`)
	}
	return e, t.checkZone()
}

// fieldWidths is how many values each of the five fields has.
var fieldWidths = [...]int{60, 24, 31, 12, 7}

// readTimes returns a schedule with the fire times that cron gives these fields.
func (t *table) readTimes(text string) (string, error) {
	if strings.EqualFold(text, "@reboot") {
		return "", errReboot
	}
	fields := strings.Fields(text)
	for i, field := range fields {
		fields[i] = wideStep.ReplaceAllStringFunc(field, func(step string) string {
			// Cron starts each field over, so any step as wide as it gives the first value alone.
			if n, _ := strconv.Atoi(step[1:]); n > fieldWidths[i] {
				return "/" + strconv.Itoa(fieldWidths[i])
			}
			return step
		})
	}
	expression := strings.Join(fields, " ")
	s, err := schedule.Parse(schedule.Spec{Expression: expression})
	if err != nil {
		return "", err
	}
	if !s.Fires() {
		return "", errNever
	}
	if expression != strings.Join(strings.Fields(text), " ") {
		t.note("a step is wider than its field, so cron ran this as %q (%s); @every gives an even pace", expression, s.Describe())
	}
	return expression, nil
}

var (
	beforeInput     = regexp.MustCompile(`^((?:\\.|[^\\%])*)%(.*)$`)
	unescapeCommand = strings.NewReplacer(`\%`, "%", `\\`, `\`)
	unescapeInput   = strings.NewReplacer(`\%`, "%", `\\`, `\\`, "%", "\n")
)

// splitInput applies cron's rule for %: the first ends the command, the others
// are line ends in its input, and \% is a percent sign.
func splitInput(text string) (command, stdin string) {
	if m := beforeInput.FindStringSubmatch(text); m != nil {
		text, stdin = m[1], unescapeInput.Replace(m[2])
	}
	if stdin != "" && !strings.HasSuffix(stdin, "\n") {
		stdin += "\n"
	}
	command = unescapeCommand.Replace(text)
	if trimmed := strings.TrimRight(command, blanks); !strings.HasSuffix(trimmed, `\`) {
		command = trimmed
	}
	return command, stdin
}
