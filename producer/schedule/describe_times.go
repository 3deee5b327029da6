package schedule

import (
	"fmt"
	"strconv"
)

// describe puts the times into words, and reports whether it lists them one by
// one, as in "at 09:00 and 17:00".
func (t timesOfDay) describe() (text string, listed bool) {
	clocks := make([]int, t.len())
	for i := range clocks {
		clocks[i] = t.nth(i)
	}
	perHour := len(clocks) / t.hours.len()
	// A pace within the hour holds across hours only if it also spans the turn of the hour.
	pace := 3600 / perHour
	steady := perHour == 1 || commonStep(clocks[:perHour])*perHour == 3600
	hourRuns := runs(t.hours.values())

	switch step := commonStep(clocks); {
	case len(clocks) <= 4:
	case steady && t.hours.len() == 24:
		return everySeconds(pace) + describePhase(clocks[0], pace), false
	case step > 0 && (step%60 == 0 || step < 60):
		return everySeconds(step) + " " + t.fromTo(clocks[0], clocks[len(clocks)-1]), false
	case len(clocks) <= 8 || perHour == 1:
	case steady && len(hourRuns) <= 3:
		windows := mapped(hourRuns, func(hours []int) string {
			return t.fromTo(hours[0]*3600+clocks[0]%3600, hours[len(hours)-1]*3600+clocks[perHour-1]%3600)
		})
		return everySeconds(pace) + " " + join(windows, "and"), false
	case steady && clocks[0]%3600 == 0:
		return everySeconds(pace) + " during " + describeField(t.hours, hourField), false
	default:
		return t.describeFields(), false
	}
	return "at " + join(mapped(clocks, t.format), "and"), true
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

func (t timesOfDay) fromTo(first, last int) string {
	return "from " + t.format(first) + " to " + t.format(last)
}

func (t timesOfDay) showsSeconds() bool { return t.seconds.last() > 0 }

func (t timesOfDay) format(clock int) string { return formatClock(clock, t.showsSeconds()) }

func formatClock(clock int, withSeconds bool) string {
	if withSeconds {
		return fmt.Sprintf("%02d:%02d:%02d", clock/3600, clock/60%60, clock%60)
	}
	return fmt.Sprintf("%02d:%02d", clock/3600, clock/60%60)
}
