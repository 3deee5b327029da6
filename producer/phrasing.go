package producer

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tickq/tickq/store"
)

func tickCommand(verb string, id int64, flags ...string) string {
	return store.Command(append([]string{verb, strconv.FormatInt(id, 10)}, flags...)...)
}

// brief writes a duration without its zero parts: 2h, not 2h0m0s.
func brief(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// about is brief for a measured duration.
func about(d time.Duration) string {
	if d < time.Second {
		return brief(d.Round(time.Millisecond))
	}
	return brief(d.Round(time.Second))
}

func counted[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// stamp writes a time as commands read it.
func stamp(t time.Time, zone *time.Location) string { return t.In(zone).Format(time.RFC3339) }
