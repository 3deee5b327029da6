package secret

import (
	"encoding/hex"
	"io"
)

// Writer redacts a stream, however it is cut into writes. It holds back only bytes
// that may turn out to start a secret.
type Writer struct {
	secrets []secret
	// starts marks the bytes that a secret can start with, in any spelling.
	starts [256]bool
	to     io.Writer
	held   []byte
}

// Writer returns a writer that redacts into to, which must be one that cannot
// fail, as a tick's log is. Flush it at the end.
func (s Set) Writer(to io.Writer) *Writer {
	w := &Writer{secrets: s.secrets, to: to}
	for _, secret := range s.secrets {
		w.starts[secret.value[0]], w.starts['%'] = true, true
	}
	return w
}

func (w *Writer) Write(p []byte) (int, error) {
	if len(w.secrets) == 0 {
		return w.to.Write(p)
	}
	w.held = append(w.held, p...)
	w.pass(true)
	return len(p), nil
}

// Flush writes what was held back.
func (w *Writer) Flush() { w.pass(false) }

// pass writes out the held bytes, up to any that more input must decide.
func (w *Writer) pass(moreToCome bool) {
	text, from, at := w.held, 0, 0
scan:
	for ; at < len(text); at++ {
		if !w.starts[text[at]] {
			continue
		}
		for _, secret := range w.secrets {
			for _, escaped := range []bool{true, false} {
				size, cutShort := match(text[at:], secret.value, escaped, moreToCome)
				if cutShort {
					break scan
				}
				if size > 0 {
					_, _ = w.to.Write(text[from:at])
					_, _ = io.WriteString(w.to, secret.label)
					from, at = at+size, at+size-1
					continue scan
				}
			}
		}
	}
	_, _ = w.to.Write(text[from:at])
	w.held = append(w.held[:0], text[at:]...)
}

// match returns how many bytes at the start of text spell value, or reports that
// text ends too soon to tell. Encoders differ in which bytes they escape, so with
// escaped set each byte may be itself or %XX, and a space may be +.
func match(text []byte, value string, escaped, moreToCome bool) (size int, cutShort bool) {
	for _, want := range []byte(value) {
		rest := text[size:]
		switch {
		case len(rest) == 0:
			return 0, moreToCome
		case escaped && moreToCome && rest[0] == '%' && len(rest) < 3:
			return 0, true
		case escaped && rest[0] == '%' && len(rest) >= 3 && spells(rest[1:3], want):
			size += 3
		case rest[0] == want, escaped && want == ' ' && rest[0] == '+':
			size++
		default:
			return 0, false
		}
	}
	return size, false
}

func spells(digits []byte, want byte) bool {
	var got [1]byte
	_, err := hex.Decode(got[:], digits)
	return err == nil && got[0] == want
}
