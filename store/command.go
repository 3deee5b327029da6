package store

import "strings"

// Command writes a tickq command that can be pasted into a POSIX shell, whatever the words hold.
func Command(words ...string) string { return "tickq " + strings.Join(project(words, shellWord), " ") }
