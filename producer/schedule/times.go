package schedule

// timesOfDay is every combination of its hours, minutes and seconds, each as
// seconds since midnight. Searching and counting both go by a time's position
// in the day's order, which takes no walk through the times before it.
type timesOfDay struct {
	hours, minutes, seconds set
}

func (t timesOfDay) len() int { return t.hours.len() * t.minutes.len() * t.seconds.len() }

// before returns how many of the times are earlier than the given one.
func (t timesOfDay) before(clock int) int {
	hour, minute, second := clock/3600, clock/60%60, clock%60
	perMinute := t.seconds.len()
	n := t.hours.below(hour).len() * t.minutes.len() * perMinute
	if t.hours.has(hour) {
		n += t.minutes.below(minute).len() * perMinute
		if t.minutes.has(minute) {
			n += t.seconds.below(second).len()
		}
	}
	return n
}

// nth returns the time that has i times before it.
func (t timesOfDay) nth(i int) int {
	minutes, second := i/t.seconds.len(), i%t.seconds.len()
	hour, minute := minutes/t.minutes.len(), minutes%t.minutes.len()
	return t.hours.nth(hour)*3600 + t.minutes.nth(minute)*60 + t.seconds.nth(second)
}
