package command

import (
	"bytes"
	"strings"
)

// longestLine leaves room in a tick's reason for the exit status.
const longestLine = 900

// lastLine keeps the start of the last line that is not blank. A carriage return
// ends a line too, as it does for a progress bar.
type lastLine struct {
	ended string
	open  []byte
}

func (l *lastLine) Write(p []byte) (int, error) {
	const breaks = "\r\n"
	text := bytes.TrimRight(p, " \t"+breaks)
	blanks := p[len(text):]
	if at := bytes.LastIndexAny(text, breaks); at >= 0 {
		l.open, text = l.open[:0], text[at+1:]
	}
	l.add(text)
	if at := bytes.LastIndexAny(blanks, breaks); at >= 0 {
		l.ended, l.open, blanks = l.String(), l.open[:0], blanks[at+1:]
	}
	l.add(blanks)
	return len(p), nil
}

func (l *lastLine) add(text []byte) {
	if len(l.open) == 0 {
		text = bytes.TrimLeft(text, " \t")
	}
	l.open = append(l.open, text[:min(len(text), longestLine-len(l.open))]...)
}

func (l *lastLine) String() string {
	if len(l.open) == 0 {
		return l.ended
	}
	return strings.TrimRight(string(l.open), " \t")
}
