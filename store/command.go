package store

import (
	"regexp"
	"strings"
)

// Command writes a tickq command that can be pasted into a POSIX shell, whatever the words hold.
func Command(words ...string) string { return "tickq " + strings.Join(project(words, shellWord), " ") }

var plainWord = regexp.MustCompile(`^[\w./:@-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
