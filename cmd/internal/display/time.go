package display

import (
	"fmt"
	"time"
)

// Time writes an instant as the zone's clocks show it, in a form that commands
// take back. The zero time is empty.
func Time(t time.Time, zone *time.Location) string {
	if t.IsZero() {
		return ""
	}
	return t.In(zone).Format(time.RFC3339)
}

// Duration writes a length of time in at most two units, such as 1.5s, 2m5s or 3d4h.
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	switch d = max(d, 0); {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Truncate(100 * time.Millisecond).String()
	case d < time.Hour:
		return inUnits(d/time.Minute, "m", d%time.Minute/time.Second, "s")
	case d < day:
		return inUnits(d/time.Hour, "h", d%time.Hour/time.Minute, "m")
	}
	return inUnits(d/day, "d", d%day/time.Hour, "h")
}

func inUnits(large time.Duration, largeUnit string, small time.Duration, smallUnit string) string {
	if small == 0 {
		return fmt.Sprintf("%d%s", large, largeUnit)
	}
	return fmt.Sprintf("%d%s%d%s", large, largeUnit, small, smallUnit)
}
