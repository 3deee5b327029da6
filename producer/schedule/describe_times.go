package schedule

import (
	"fmt"
	"strconv"
)

// describe puts the times into words, and reports whether it lists them one by
// one, as in "at 09:00 and 17:00".
func (t timesOfDay) describe() (text string, listed bool) {
	perHour := t.len() / t.hours.len()
	firstHour := t.earliest(perHour)
	start, end := firstHour[0]%3600, firstHour[perHour-1]%3600
	hours := t.hours.values()
	// A steady pace holds across the turn of the hour too, which "*/7" does not.
	pace := 3600 / perHour
	steady := perHour == 1 || commonStep(firstHour)*perHour == 3600
	window := func(hours []int) string {
		return "from " + t.format(hours[0]*3600+start) + " to " + t.format(hours[len(hours)-1]*3600+end)
	}

	switch {
	case t.len() <= 4:
		return t.list(), true
	case steady && len(hours) == 24:
		return everySeconds(pace) + describePhase(start, pace), false
	case perHour == 1 && commonStep(hours) > 0:
		return every(commonStep(hours), "hour") + " " + window(hours), false
	case len(hours) == 1 && commonStep(firstHour) > 0:
		return everySeconds(commonStep(firstHour)) + " " + window(hours), false
	case steady && len(runs(hours)) == 1:
		return everySeconds(pace) + " " + window(hours), false
	case t.len() <= 8 || perHour == 1:
		return t.list(), true
	case steady && len(runs(hours)) <= 3:
		return everySeconds(pace) + " " + join(mapped(runs(hours), window), "and"), false
	case steady && start == 0:
		return everySeconds(pace) + " during " + describeField(t.hours, hourField), false
	}
	return t.describeFields(), false
}

// earliest returns the first n of the times.
func (t timesOfDay) earliest(n int) []int {
	clocks := make([]int, n)
	for i := range clocks {
		clocks[i] = t.nth(i)
	}
	return clocks
}

func (t timesOfDay) list() string {
	return "at " + join(mapped(t.earliest(t.len()), t.format), "and")
}

// describeFields spells out the fields, for times that keep no steady pace.
func (t timesOfDay) describeFields() string {
	minutes := describeField(t.minutes, minuteField)
	if t.minutes.len() < 60 || t.hours.len() < 24 {
		minutes += " of " + describeField(t.hours, hourField)
	}
	switch {
	case t.seconds.len() == 60:
		return "every second during " + minutes
	case t.showsSeconds():
		return "at " + describeField(t.seconds, secondField) + " of " + minutes
	}
	return "at " + minutes
}

// describeField writes "every minute", "minute 5" or "minutes 5 and 10".
func describeField(values set, f *field) string {
	switch values.len() {
	case f.cycle:
		return "every " + f.name
	case 1:
		return f.name + " " + strconv.Itoa(values.first())
	}
	return f.name + "s " + numberList(values.values(), strconv.Itoa)
}

// describePhase says where a steady pace starts, unless that is on the hour.
func describePhase(first, pace int) string {
	at := ", starting at"
	if pace == 60 || pace == 3600 {
		at = " at"
	}
	switch {
	case first == 0:
		return ""
	case pace <= 60:
		return fmt.Sprintf("%s second %d", at, first)
	case first%60 == 0:
		return fmt.Sprintf("%s minute %d", at, first/60)
	}
	return fmt.Sprintf("%s minute %d, second %d", at, first/60, first%60)
}

func everySeconds(n int) string { return interval(n).describe() }

func (t timesOfDay) showsSeconds() bool { return t.seconds.last() > 0 }

func (t timesOfDay) format(clock int) string { return formatClock(clock, t.showsSeconds()) }

func formatClock(clock int, withSeconds bool) string {
	if withSeconds {
		return fmt.Sprintf("%02d:%02d:%02d", clock/3600, clock/60%60, clock%60)
	}
	return fmt.Sprintf("%02d:%02d", clock/3600, clock/60%60)
}
