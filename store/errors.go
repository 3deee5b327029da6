package store

import (
	"errors"
	"fmt"
)

// Kinds of error that callers branch on, with errors.Is.
var (
	// ErrInvalid marks input that can never be right.
	ErrInvalid = errors.New("invalid input")
	// ErrNotFound marks a task or tick that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrConflict marks an action that the present state of a task or tick rules out.
	ErrConflict = errors.New("conflict")
	// ErrUnreachable marks a database that did not answer, and may later.
	ErrUnreachable = errors.New("database unreachable")
	// ErrNoSchema marks a database whose tables are missing or too old.
	ErrNoSchema = errors.New("no schema")
	// ErrUnsafe marks a server or schema on which tickq cannot keep its promises.
	ErrUnsafe = errors.New("unsafe database")
	// ErrCommitUnknown marks a transaction that may or may not have committed.
	ErrCommitUnknown = errors.New("commit not confirmed")
	// ErrSuperseded marks an attempt that is no longer its tick's current one.
	ErrSuperseded = errors.New("attempt is no longer current")
)

// Errorf returns an error of the given kind whose text is the message alone.
func Errorf(kind error, format string, args ...any) error {
	return &kindError{kind: kind, error: fmt.Errorf(format, args...)}
}

type kindError struct {
	error
	kind error
}

func (e *kindError) Unwrap() []error { return []error{e.kind, e.error} }

func noTask(name string) error { return Errorf(ErrNotFound, "there is no task %.140q", name) }
func noTick(id int64) error    { return Errorf(ErrNotFound, "there is no tick %d", id) }
