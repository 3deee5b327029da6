package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// HandlerKind says what the store must know of a handler.
type HandlerKind int

// The kinds of handler.
const (
	// Ordinary work is not started twice unless its task allows that.
	Ordinary HandlerKind = iota
	// Transactional work commits together with its tick, so it can always run again.
	Transactional
)

// Claimant is a worker as the store sees it: a node and the handlers it has.
type Claimant struct {
	Identity

	mu       sync.RWMutex
	handlers map[string]HandlerKind
	// shares counts the shards taken of each task's latest fire time.
	shares map[string]share
}

// NewClaimant returns a claimant that has no handlers until Offer gives it some.
func NewClaimant(node Identity) *Claimant {
	return &Claimant{Identity: node, shares: map[string]share{}}
}

// Offer replaces the claimant's handlers, and tells the cluster their names.
func (s *Store) Offer(ctx context.Context, w *Claimant, handlers map[string]HandlerKind) error {
	err := s.transact(ctx, func(t *tx) error {
		if _, err := t.exec(`DELETE FROM tickq_handlers WHERE node_id = ?`, w.ID); err != nil {
			return err
		}
		return insertRows(t, `INSERT INTO tickq_handlers (node_id, handler) VALUES (?)`, slices.Sorted(maps.Keys(handlers)),
			func(name string) []any { return []any{w.ID, name} })
	})
	if err != nil {
		return fmt.Errorf("offer handlers: %w", err)
	}
	w.mu.Lock()
	w.handlers = handlers
	w.mu.Unlock()
	s.readied.broadcast()
	return nil
}

func (w *Claimant) handler(name string) (HandlerKind, bool) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	kind, ok := w.handlers[name]
	return kind, ok
}

// condition is true for the rows of tickq_ready r that the claimant can run. It
// is part of the scan, so that a LIMIT cannot hide them behind others.
func (w *Claimant) condition() (sql string, args []any) {
	const fewHandlers = 50
	w.mu.RLock()
	defer w.mu.RUnlock()
	args = []any{w.Name}
	if n := len(w.handlers); n == 0 || n > fewHandlers {
		// As EXISTS this would become a join, which keeps the locks of rows that it rejects.
		return `r.node_name IN ('', ?) AND 0 < (SELECT COUNT(*) FROM tickq_handlers h WHERE h.node_id = ? AND h.handler = r.handler)`,
			append(args, w.ID)
	}
	for name := range w.handlers {
		args = append(args, name)
	}
	return `r.node_name IN ('', ?) AND r.handler IN (` + placeholders(len(w.handlers)) + `)`, args
}
