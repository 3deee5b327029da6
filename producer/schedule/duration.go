package schedule

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
)

const decimal = `(?:\d+\.?\d*|\.\d+)`

var (
	bareNumber     = regexp.MustCompile(`^[+-]?` + decimal + `$`)
	durationPart   = regexp.MustCompile(`(` + decimal + `)(ns|us|µs|μs|ms|s|m|h|d|w)`)
	durationSyntax = regexp.MustCompile(`^[+-]?(?:` + durationPart.String() + `)+$`)

	hoursPerUnit = map[string]time.Duration{"d": 24, "w": 7 * 24}
)

// ParseDuration is [time.ParseDuration] with two more units: d, which is always
// 24 hours, and w, which is 7d. So "7d" and "1d12h" are durations.
func ParseDuration(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(text); err == nil {
		return d, nil
	}
	if bareNumber.MatchString(text) {
		return 0, fmt.Errorf("duration %[1]q has no unit: write %[1]ss for seconds or %[1]sm for minutes", text)
	}
	if !durationSyntax.MatchString(text) {
		return 0, fmt.Errorf("%.40q is not a duration: want one like 30s, 5m, 1h30m or 7d (units: ms, s, m, h, d, w)", text)
	}
	var total time.Duration
	for _, part := range durationPart.FindAllStringSubmatch(text, -1) {
		number, unit, scale := part[1], part[2], time.Duration(1)
		if hours, ok := hoursPerUnit[unit]; ok {
			unit, scale = "h", hours
		}
		d, err := time.ParseDuration(number + unit)
		if err != nil || d > (math.MaxInt64-total)/scale {
			return 0, fmt.Errorf("duration %.40q is too long: the limit is 292 years", text)
		}
		total += d * scale
	}
	if strings.HasPrefix(text, "-") {
		return -total, nil
	}
	return total, nil
}
