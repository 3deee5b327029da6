package secret

import (
	"cmp"
	"encoding/json"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/tickq/tickq/store"
)

// shortest is the length below which a value hides nothing, and replacing it would
// only garble the output.
const shortest = 4

// Set is the values to keep out of a text. Its zero value is empty. Adding to a
// copy leaves the original as it was.
type Set struct {
	// secrets are longest first, so that one that starts with another goes whole.
	secrets []secret
}

type secret struct{ value, label string }

// Add has label stand in for value, and for the password in it if it is a URL.
func (s *Set) Add(value, label string) {
	value = strings.TrimSpace(value) // A value read from a file ends in a newline, which programs drop.
	s.add(value, label)
	quoted, _ := json.Marshal(value) // A string always encodes.
	inJSON := string(quoted[1 : len(quoted)-1])
	s.add(inJSON, label)
	s.add(strings.ReplaceAll(inJSON, "/", `\/`), label) // As PHP writes it.
	if u, err := url.Parse(value); err == nil {
		password, _ := u.User.Password()
		s.add(password, label)
	}
}

func (s *Set) add(value, label string) {
	if len(value) < shortest {
		return
	}
	at, found := slices.BinarySearchFunc(s.secrets, value, func(known secret, value string) int {
		return cmp.Or(len(value)-len(known.value), strings.Compare(known.value, value))
	})
	if !found {
		s.secrets = slices.Insert(slices.Clip(s.secrets), at, secret{value, label})
	}
}

// WithCredentials returns the set plus tickq's own passwords and tokens. Call it
// for each attempt, since a password can be rotated.
func (s Set) WithCredentials() Set {
	for _, password := range store.Passwords() {
		s.Add(password, "[password]")
	}
	s.Add(os.Getenv("TICKQ_TOKEN"), "${TICKQ_TOKEN}")
	s.Add(os.Getenv("TICKQ_READ_TOKEN"), "${TICKQ_READ_TOKEN}")
	return s
}

// Redact returns text with a label in place of each secret.
func (s Set) Redact(text string) string {
	var redacted strings.Builder
	w := s.Writer(&redacted)
	_, _ = w.Write([]byte(text))
	w.Flush()
	return redacted.String()
}
