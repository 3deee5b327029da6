package sqlexec

import (
	"fmt"
	"strings"
	"time"

	"github.com/tickq/tickq/worker"
)

// parameters gives a tick's facts by name. One that the tick lacks is NULL.
func parameters(t worker.Tick) map[string]any {
	values := map[string]any{
		"fire_time": wallTime(t.FireTime), "prev_fire_time": wallTime(t.PrevFireTime), "last_done": wallTime(t.LastDone),
		"attempt": t.Attempt, "fence": t.Fence, "shard": t.Shard, "shards": t.Shards,
	}
	for _, v := range t.Vars() {
		if _, typed := values[v.Name]; v.Value == "" {
			values[v.Name] = nil
		} else if !typed {
			values[v.Name] = v.Value
		}
	}
	return values
}

// wallTime is text, since a driver would move a time.Time into its own zone.
func wallTime(at time.Time) string { return at.Format("2006-01-02 15:04:05.999999") }

func checkParameter(name string) error {
	var known []string
	for _, v := range (worker.Tick{}).Vars() {
		if v.Name == name {
			return nil
		}
		known = append(known, ":"+v.Name)
	}
	return fmt.Errorf("there is no parameter :%.64s; there are %s", name, strings.Join(known, ", "))
}
