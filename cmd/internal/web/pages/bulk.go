package pages

import (
	"cmp"
	"net/url"
	"slices"
	"time"

	"github.com/tickq/tickq/cmd/internal/web/request"
	"github.com/tickq/tickq/producer"
	"github.com/tickq/tickq/store"
)

// previewed is the most ticks or fire times that a preview lists.
const previewed = 24

type backfillPreview struct {
	Task string
	Zone *time.Location
	Form url.Values
	// Result is nil until the form is filled in.
	Result *producer.Backfilled
	First  []time.Time
	// Since and Until are the instants that were previewed, so that the backfill does no more than was shown.
	Since, Until string
}

func backfillPage(v *visit) (view, error) {
	record, err := v.Task(v.PathValue("name"))
	if err != nil {
		return view{}, err
	}
	b := backfillPreview{Task: record.Task.Name, Zone: record.Task.LocationOrUTC(), Form: v.values}
	if len(v.values) > 0 {
		err = b.preview(v)
	}
	wrong, err := fault(err)
	return view{Template: "backfill", Section: "tasks", Title: "Backfill · " + b.Task, Data: b, Wrong: wrong}, err
}

func (b *backfillPreview) preview(v *visit) error {
	var form request.Backfill
	if err := v.bind(&form); err != nil {
		return err
	}
	since, until := form.Since.Resolve(v.now, b.Zone), form.Until.Resolve(v.now, b.Zone)
	if until.IsZero() || until.After(v.now) {
		until = v.now
	}
	req := form.Of(b.Task)
	req.Since, req.Until, req.DryRun = producer.At(since), producer.At(until), true
	req.OnBatch = func(batch producer.Batch) {
		for _, k := range batch.Ticks {
			if len(b.First) < previewed && !slices.ContainsFunc(b.First, k.FireTime.Equal) {
				b.First = append(b.First, k.FireTime)
			}
		}
	}
	result, err := producer.Backfill(v.Context(), v.DB, req)
	if err == nil {
		b.Result, b.Since, b.Until = &result, since.Format(time.RFC3339Nano), until.Format(time.RFC3339Nano)
	}
	return err
}

func backfillTask(v *visit) (string, error) {
	var form request.Backfill
	if err := v.bind(&form); err != nil {
		return "", err
	}
	if form.DryRun {
		return "", errDryRun
	}
	result, err := producer.Backfill(v.Context(), v.DB, form.Of(v.PathValue("name")))
	return withNotice(taskLink(v.PathValue("name")), "backfill", result.Ticks), err
}

var errDryRun = request.Invalid("dry_run: a form acts; the page that holds it is the preview")

type replayPreview struct {
	Form  url.Values
	Table tickTable
	// Count stops at request.MaxLimit, and More then says so.
	Count   int
	More    bool
	HasLost bool
	Back    string
}

func replayPage(v *visit) (view, error) {
	var form struct {
		States []store.State `json:"state"`
		Task   string        `json:"task"`
		request.Span
	}
	if err := v.bind(&form); err != nil {
		return view{}, err
	}
	if len(form.States) == 0 || slices.ContainsFunc(form.States, func(s store.State) bool { return !replayable(s) }) {
		return view{}, request.Invalid("state: pick among failed, lost, skipped and cancelled")
	}
	page, err := v.Ticks(request.TickQuery{Task: form.Task, States: form.States, Span: form.Span, OldestFirst: true, PageSize: request.PageSize{Limit: request.MaxLimit}})
	if err != nil {
		return view{}, err
	}
	r := replayPreview{Form: v.values, Count: len(page.Items), More: page.Next != "", Back: linkWith("ticks", v.values)}
	r.HasLost = r.More && slices.Contains(form.States, store.Lost) || slices.ContainsFunc(page.Items, func(k store.Tick) bool { return k.State == store.Lost })
	r.Table, err = v.tickTable(page.Items[:min(r.Count, previewed)])
	return view{Template: "replay", Section: "ticks", Title: "Replay", Data: r}, err
}

func replayTicks(v *visit) (string, error) {
	var form struct {
		request.Replay
		Back string `json:"back"`
	}
	switch err := v.bind(&form); {
	case err != nil:
		return "", err
	case form.DryRun:
		return "", errDryRun
	case len(form.IDs) == 0 && len(form.States) == 0:
		return "", request.Invalid("no tick was picked: check the box beside each one to replay")
	}
	result, err := v.Replay(form.Replay)
	return withNotice(cmp.Or(nextPage(form.Back), "ticks"), "replay", result.Ticks), err
}
