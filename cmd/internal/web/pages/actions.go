package pages

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/tickq/tickq/cmd/internal/web/request"
	"github.com/tickq/tickq/producer"
)

func triggerTask(v *visit) (string, error) {
	var form struct {
		Args json.RawMessage `json:"args"`
	}
	if err := v.bind(&form); err != nil {
		return "", err
	}
	ticks, err := producer.Trigger(v.Context(), v.DB, v.PathValue("name"), form.Args)
	if len(ticks) == 1 {
		return withNotice(tickLink(ticks[0].ID), "trigger", 1), err
	}
	return withNotice(taskLink(v.PathValue("name")), "trigger", len(ticks)), err
}

func pauseTask(v *visit) (string, error) {
	var form request.Pause
	if err := v.bind(&form); err != nil {
		return "", err
	}
	return v.backToTask("pause"), v.DB.Pause(v.Context(), v.PathValue("name"), time.Duration(form.For))
}

func resumeTask(v *visit) (string, error) {
	return v.backToTask("resume"), v.DB.Resume(v.Context(), v.PathValue("name"))
}

func removeTask(v *visit) (string, error) {
	return v.backToTask("remove"), v.DB.Remove(v.Context(), v.PathValue("name"))
}

func (v *visit) backToTask(did string) string {
	return withNotice(taskLink(v.PathValue("name")), did, 0)
}

// actOnTick reads the tick's number and the form, acts, and leads back to the tick.
func (v *visit) actOnTick(did string, form any, act func(id int64) error) (string, error) {
	id, err := v.TickID()
	if err := cmp.Or(err, v.bind(form)); err != nil {
		return "", err
	}
	return withNotice(tickLink(id), did, 1), act(id)
}

func replayTick(v *visit) (string, error) {
	var form request.Forcing
	return v.actOnTick("replay", &form, func(id int64) error {
		_, err := v.Replay(request.Replay{IDs: []int64{id}, Forcing: form})
		return err
	})
}

func cancelTick(v *visit) (string, error) {
	return v.actOnTick("cancel", &struct{}{}, func(id int64) error {
		_, err := v.DB.Cancel(v.Context(), id)
		return err
	})
}

func resolveTick(v *visit) (string, error) {
	var form request.Resolve
	return v.actOnTick("resolve", &form, func(id int64) error {
		_, err := v.DB.Resolve(v.Context(), id, form.As)
		return err
	})
}
