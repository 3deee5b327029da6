package timearg

import (
	"context"
	"time"

	"github.com/tickq/tickq/store"
)

// Span is a stretch of fire times. Since is inclusive and Until exclusive; either may be zero.
type Span struct {
	Since, Until time.Time
	// AssumedUTC says that a date or wall time was read as UTC, because the tasks' zones differ.
	AssumedUTC bool
}

// Resolve turns two times into a span, by the database's clock and the task's
// zone. With no task it takes the zone that all tasks share, or else UTC.
func Resolve(ctx context.Context, db *store.Store, task string, since, until Time) (span Span, err error) {
	if since.IsZero() && until.IsZero() {
		return span, nil
	}
	zone := time.UTC
	if since.NeedsZone() || until.NeedsZone() {
		if zone, span.AssumedUTC, err = zoneOf(ctx, db, task); err != nil {
			return span, err
		}
	}
	now, err := db.Now(ctx)
	if err != nil {
		return span, err
	}
	span.Since, span.Until = since.In(zone, now), until.In(zone, now)
	if !since.IsZero() && !until.IsZero() && !span.Since.Before(span.Until) {
		return span, store.Errorf(store.ErrInvalid, "since (%s) is not before until (%s): until is exclusive, so one day ends at the next day's date",
			span.Since.In(zone).Format(time.RFC3339), span.Until.In(zone).Format(time.RFC3339))
	}
	return span, nil
}

func zoneOf(ctx context.Context, db *store.Store, task string) (zone *time.Location, mixed bool, err error) {
	if task != "" {
		record, err := db.Task(ctx, task)
		if err != nil {
			return nil, false, err
		}
		zone, err = record.Task.Location()
		return zone, false, err
	}
	for filter := (store.TaskFilter{}); ; {
		page, err := db.ListTasks(ctx, filter)
		if err != nil {
			return nil, false, err
		}
		for _, record := range page {
			own, err := record.Task.Location()
			if err != nil || zone != nil && own.String() != zone.String() {
				return time.UTC, true, nil //nolint:nilerr // A broken task's zone differs from the others'.
			}
			zone, filter.After = own, record.Task.Name
		}
		if zone == nil {
			return time.UTC, false, nil
		} else if len(page) == 0 {
			return zone, false, nil
		}
	}
}
