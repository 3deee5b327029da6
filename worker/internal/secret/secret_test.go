package secret

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestExpand(t *testing.T) {
	t.Setenv("A", "${B}")
	t.Setenv("EMPTY", "")
	for text, want := range map[string]string{
		"x${A}y":         "x${B}y",
		"$A $ {A} $$":    "$A $ {A} $$",
		"$${A} $$${A}":   "${A} $${A}",
		"[${EMPTY}] $${": "[] ${",
	} {
		if got, err := new(Set).Expand(text); got != want || err != nil || Check(text) != nil {
			t.Errorf("%q gave %q, %v; want %q", text, got, err, want)
		}
	}
	if _, err := new(Set).Expand("${NOT_SET_ANYWHERE}"); err == nil || !strings.Contains(err.Error(), "${NOT_SET_ANYWHERE}") {
		t.Errorf("an unset variable gave %v", err)
	}
	for _, text := range []string{"${", "${}", "${A:-x}", "${1}", "${a.b}", "${TICKQ_DATE}"} {
		if Check(text) == nil {
			t.Errorf("%q passed", text)
		}
	}
	if got := Names("${B}${A}", "$${C} ${A}"); !slices.Equal(got, []string{"A", "B"}) {
		t.Errorf("names are %q", got)
	}
}

func TestRedact(t *testing.T) {
	t.Setenv("SHORT", "1")
	t.Setenv("START", "s3cret")
	t.Setenv("WHOLE", "s3cret-and-more\n")
	t.Setenv("DSN", "postgres://app:hunter%402@db/app")
	t.Setenv("HOME", "/home/app")
	var s Set
	s.Add("/a b%", "*")
	if _, err := s.Expand("${SHORT}${START}${WHOLE}${DSN}${HOME}"); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"1 file in /home/app":     "1 file in /home/app",
		"s3cret-and-more s3cret-": "${WHOLE} ${START}-",
		"ss3crets3cret s3cre":     "s${START}${START} s3cre",
		"bad password hunter@2":   "bad password ${DSN}",
		"/a+b%":                   "*",
		"100% %7":                 "100% %7",
	} {
		if got := s.Redact(text); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestAddingToACopyLeavesTheOriginal(t *testing.T) {
	var original Set
	for _, value := range []string{"aaaa", "bbbb", "cccc"} {
		original.Add(value, "*")
	}
	other := original
	other.Add("longer", "*")
	if got := original.Redact("aaaa bbbb cccc longer"); got != "* * * longer" {
		t.Errorf("got %q", got)
	}
}

func TestNoSpellingSurvivesAnyCutIntoWrites(t *testing.T) {
	inJSON := func(value string) string {
		quoted, _ := json.Marshal(value)
		return string(quoted[1 : len(quoted)-1])
	}
	spellings := []func(string) string{
		strings.Clone, url.QueryEscape, url.PathEscape, inJSON,
		func(value string) string { return strings.ReplaceAll(inJSON(value), "/", `\/`) },
		func(value string) string { return strings.ReplaceAll(fmt.Sprintf(" % x", value), " ", "%") },
	}
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringMatching(`[kK%+/é][kK25/][kK25%+/&"\\ é\n]{1,9}[kK%]`).Draw(t, "value")
		before, after := rapid.StringMatching(`[xyz%\n]{0,9}\.`).Draw(t, "before"), rapid.StringMatching(`(\.[xyz%]{0,9})?`).Draw(t, "after")
		text := before + rapid.SampledFrom(spellings).Draw(t, "spelling")(value) + after

		var s Set
		s.Add(value, "*")
		var got strings.Builder
		w := s.Writer(&got)
		for rest := text; rest != ""; {
			size := rapid.IntRange(1, len(rest)).Draw(t, "size")
			_, _ = w.Write([]byte(rest[:size]))
			rest = rest[size:]
		}
		w.Flush()
		if want := before + "*" + after; got.String() != want {
			t.Fatalf("%q gave %q, want %q", text, got.String(), want)
		}
	})
}
