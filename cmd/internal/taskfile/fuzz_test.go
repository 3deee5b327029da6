package taskfile

import (
	"errors"
	"strings"
	"testing"

	"github.com/tickq/tickq/producer"
	"github.com/tickq/tickq/store"
)

func FuzzParse(f *testing.F) {
	f.Add(everyKey)
	f.Add(starter)
	f.Add("x-a: &a {run: x, env: {A: 1}}\ndefaults: {<<: *a, http: {headers: {A: 1}}}\ntasks: {a: *a, b: {http: 'http://h'}}")
	f.Add(`{"tasks": {"a": {"run": "\ud83d\ude00 \\ud83d"}}, "on_alert": {"run": ["x"]}}`)
	for _, c := range refusals {
		if len(c.text) < 1000 {
			f.Add(c.text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Parse("f", []byte(text))
		if err != nil {
			for line := range strings.Lines(err.Error()) {
				if !errors.Is(err, store.ErrInvalid) || !strings.HasPrefix(line, "f:") || strings.Contains(line, "\x1b") {
					t.Fatalf("the error is not plain lines that name the file: %q", err)
				}
			}
			return
		}
		if err := producer.Check(file.StoreTasks()); err != nil {
			t.Fatalf("a producer refuses what Parse accepted: %v", err)
		}
		for _, a := range file.actions() {
			if (a.Command != nil) == (a.Call != nil || a.Script != nil) {
				t.Fatalf("not exactly one action: %+v", a)
			}
		}
	})
}
