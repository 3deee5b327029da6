package schedule

import (
	"fmt"
	"strconv"
	"strings"
)

// Describe says in plain words when the schedule fires, as in "every day at
// 00:00". It leaves out the zone. Cron expressions are described by the times
// that they select, not by how they were written.
func (s *Schedule) Describe() string {
	text := s.rule.describe()
	if len(s.except) > 0 {
		text += ", except on " + s.except.describe()
	}
	if !s.Fires() {
		return "never (" + text + ")"
	}
	return text
}

func (c *calendar) describe() string {
	text, listed := c.times.describe()
	switch days := c.days.describe(c.months); {
	case days != "":
		text += " " + days
	case listed:
		text = "every day " + text
	}
	if c.years != nil {
		text += c.years.describe()
	}
	if len(c.also) > 0 {
		text += ", and also on " + c.also.describe()
	}
	return text
}

func (ys *years) describe() string {
	values := ys.values()
	if len(values) > 2 {
		return " in the years " + numberList(values, strconv.Itoa)
	}
	return " in " + numberList(values, strconv.Itoa)
}

func (ds dates) describe() string {
	if len(ds) > 3 {
		return fmt.Sprintf("%d dates between %s and %s", len(ds), ds[0], ds[len(ds)-1])
	}
	return join(mapped(ds, day.String), "and")
}

// join writes "a, b and c".
func join(items []string, conjunction string) string {
	last := len(items) - 1
	if last < 1 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
}

func mapped[T any](values []T, name func(T) string) []string {
	names := make([]string, len(values))
	for i, value := range values {
		names[i] = name(value)
	}
	return names
}

// numberList writes rising values as "1, 5 and 10 to 20", or, if there are many
// at even steps, as "1, 3, 5, ..., 59".
func numberList(values []int, name func(int) string) string {
	if len(values) > 10 && commonStep(values) > 1 {
		return strings.Join(mapped(values[:3], name), ", ") + ", ..., " + name(values[len(values)-1])
	}
	var items []string
	for _, run := range runs(values) {
		if len(run) < 3 {
			items = append(items, mapped(run, name)...)
		} else {
			items = append(items, name(run[0])+" to "+name(run[len(run)-1]))
		}
	}
	return join(items, "and")
}

// runs splits rising values into stretches of consecutive ones.
func runs(values []int) [][]int {
	var all [][]int
	start := 0
	for i, value := range values {
		if i+1 == len(values) || values[i+1] != value+1 {
			all = append(all, values[start:i+1])
			start = i + 1
		}
	}
	return all
}

// commonStep returns the distance between neighbouring values, or 0 if there is
// no single one.
func commonStep(values []int) int {
	if len(values) < 2 {
		return 0
	}
	step := values[1] - values[0]
	for i, value := range values {
		if value != values[0]+i*step {
			return 0
		}
	}
	return step
}

// quantity writes "1 field" or "2 fields".
func quantity(n int, unit string) string {
	if n == 1 {
		return "1 " + unit
	}
	return fmt.Sprintf("%d %ss", n, unit)
}

// every writes "every minute" or "every 5 minutes".
func every(n int, unit string) string {
	if n == 1 {
		return "every " + unit
	}
	return "every " + quantity(n, unit)
}

func ordinal(n int) string {
	suffix := "th"
	if last := n % 10; n/10 != 1 && 1 <= last && last <= 3 {
		suffix = [...]string{"st", "nd", "rd"}[last-1]
	}
	return strconv.Itoa(n) + suffix
}
