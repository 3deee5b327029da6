package api

import (
	"github.com/tickq/tickq/cmd/internal/web/request"
	"github.com/tickq/tickq/producer"
	"github.com/tickq/tickq/store"
)

// onTick hands a route the {id} of its path.
func onTick[In, Out any](handle func(*request.Call, int64, In) (Out, error)) func(*request.Call, In) (Out, error) {
	return func(c *request.Call, in In) (out Out, err error) {
		id, err := c.TickID()
		if err != nil {
			return out, err
		}
		return handle(c, id, in)
	}
}

func getTick(c *request.Call, id int64, _ none) (store.Tick, error) {
	return c.DB.Tick(c.Context(), id)
}

func listAttempts(c *request.Call, id int64, _ none) (list[store.Attempt], error) {
	_, attempts, err := c.DB.Attempts(c.Context(), id)
	return listOf(attempts, err)
}

func explainTick(c *request.Call, id int64, _ none) (producer.Explanation, error) {
	return producer.WhyTick(c.Context(), c.DB, id)
}

func replayTick(c *request.Call, id int64, force request.Forcing) (store.Tick, error) {
	if _, err := c.Replay(request.Replay{IDs: []int64{id}, Forcing: force}); err != nil {
		return store.Tick{}, err
	}
	return c.DB.Tick(c.Context(), id)
}

func cancelTick(c *request.Call, id int64, _ none) (store.Tick, error) {
	return c.DB.Cancel(c.Context(), id)
}

func resolveTick(c *request.Call, id int64, in request.Resolve) (store.Tick, error) {
	return c.DB.Resolve(c.Context(), id, in.As)
}
