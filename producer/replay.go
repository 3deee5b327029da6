package producer

import (
	"context"
	"fmt"
	"iter"

	"github.com/tickq/tickq/store"
)

// ReplayRequest picks ended ticks to run again.
type ReplayRequest struct {
	// States are the states to pick. Default: failed and lost. Done takes Force.
	States []store.State
	Task   string
	// Since is inclusive and Until exclusive. Both apply to the fire time.
	Since, Until Moment
	// Force allows done ticks, and opens a gate that a lost tick keeps shut.
	Force bool
	// DryRun changes nothing.
	DryRun bool
	// OnBatch, if set, is called after each step, with the ticks as they stood before it.
	OnBatch func(Batch)
}

// Replayed counts what a replay did or, in a dry run, would do.
type Replayed struct {
	Ticks int64 `json:"ticks"`
	// PassedOver counts the ticks that matched but belong to a removed task, or changed meanwhile.
	PassedOver int64 `json:"passed_over"`
	// NotBefore is set if a lost run may still be going, and keeps some of them waiting until then.
	NotBefore store.OptionalTime `json:"not_before"`
	DryRun    bool               `json:"dry_run"`
}

// Replay puts back in line the ticks that had ended when it began, each once even if it
// fails again meanwhile. It goes oldest first and commits in batches, so it can be
// interrupted and repeated. With an error it returns what it had done by then.
func Replay(ctx context.Context, db *store.Store, req ReplayRequest) (Replayed, error) {
	result := Replayed{DryRun: req.DryRun}
	picked, err := pickReplays(ctx, db, req)
	if err != nil {
		return result, fmt.Errorf("replay: %w", err)
	}
	var progress Batch
	if req.OnBatch != nil {
		for _, err := range picked {
			if progress.Total++; err != nil {
				return result, err
			}
		}
	}
	var batch []store.Tick
	commit := func() error {
		replayed, err := db.ReplayListed(ctx, batch, req.Force, req.DryRun)
		if err != nil {
			return err
		}
		progress.Done, progress.Ticks = progress.Done+int64(len(batch)), nil
		for _, k := range replayed {
			progress.Ticks, result.NotBefore.Time = append(progress.Ticks, k.Tick), later(result.NotBefore.Time, k.NotBefore)
		}
		result.Ticks += int64(len(replayed))
		if result.PassedOver, batch = progress.Done-result.Ticks, batch[:0]; req.OnBatch != nil {
			req.OnBatch(progress)
		}
		return nil
	}
	for k, err := range picked {
		if batch = append(batch, k); err == nil && len(batch) == ticksPerBatch {
			err = commit()
		}
		if err != nil {
			return result, err
		}
	}
	if len(batch) > 0 {
		err = commit()
	}
	return result, err
}

func (req *ReplayRequest) checkStates() error {
	if len(req.States) == 0 {
		req.States = []store.State{store.Failed, store.Lost}
	}
	for _, state := range req.States {
		switch {
		case !state.Ended():
			return store.Errorf(store.ErrInvalid, "a %s tick has not ended, and cannot be replayed", state)
		case state == store.Done && !req.Force:
			return store.Errorf(store.ErrInvalid, "done ticks would do their work twice: add --force if you mean that")
		}
	}
	return nil
}

func pickReplays(ctx context.Context, db *store.Store, req ReplayRequest) (iter.Seq2[store.Tick, error], error) {
	if err := req.checkStates(); err != nil {
		return nil, err
	}
	now, err := db.Now(ctx)
	if err != nil {
		return nil, err
	}
	listed := Ticks(ctx, db, store.Filter{Task: req.Task, States: req.States, OldestFirst: true}, req.Since.asOf(now), req.Until.asOf(now))
	return func(yield func(store.Tick, error) bool) {
		for k, err := range listed {
			if !k.FinishedAt.After(now) && !yield(k, err) {
				return
			}
		}
	}, nil
}
