package schedule

import "slices"

// describe puts the days and months into words, or returns "" for every day of the year.
func (r *dayRule) describe(months set) string {
	anyDate, anyWeekday := r.dates == allDates, r.weekdays == allWeekdays
	switch {
	case anyDate && anyWeekday, r.either && (anyDate || anyWeekday):
		if months == allMonths {
			return ""
		}
		return "every day" + inMonths(months)
	case anyWeekday:
		return r.describeDates(months)
	case anyDate:
		return r.describeWeekdays(months)
	case r.either:
		return r.describeDates(months) + ", and also " + r.describeWeekdays(months)
	}
	choices := mapped(weekOrder(r.weekdays), weekdayName)
	if len(choices) > 0 {
		choices[0] = "a " + choices[0]
	}
	for _, nth := range r.nthWeekdays() {
		choices = append(choices, nth+" of the month")
	}
	return r.describeDates(months) + ", but only if that is " + join(choices, "or")
}

func (r *dayRule) describeDates(months set) string {
	var items []string
	if r.dates != 0 {
		items = append(items, "the "+numberList(r.dates.values(), ordinal))
	}
	if r.relative != nil {
		for date := range r.relative.nearest.all() {
			items = append(items, "the weekday nearest the "+ordinal(date))
		}
		for back := range r.relative.fromEnd.all() {
			items = append(items, dayFromEnd(back))
		}
		for back := range r.relative.nearestFromEnd.all() {
			if back == 0 {
				items = append(items, "the last weekday")
			} else {
				items = append(items, "the weekday nearest "+dayFromEnd(back))
			}
		}
	}
	return "on " + join(items, "and") + ofMonths(months, r.byDate)
}

func dayFromEnd(back int) string {
	if back == 0 {
		return "the last day"
	}
	return "the " + ordinal(back+1) + "-to-last day"
}

func (r *dayRule) describeWeekdays(months set) string {
	var items []string
	switch weekdays := weekOrder(r.weekdays); {
	case isRange(weekdays):
		items = append(items, "on "+numberList(weekdays, weekdayName)+inMonths(months))
	case len(weekdays) > 0:
		plural := func(weekday int) string { return weekdayName(weekday) + "s" }
		items = append(items, "on "+join(mapped(weekdays, plural), "and")+inMonths(months))
	}
	if nth := r.nthWeekdays(); len(nth) > 0 {
		items = append(items, "on "+join(nth, "and")+ofMonths(months, r.byWeekday))
	}
	return join(items, "and")
}

// nthWeekdays lists the likes of "the second Friday".
func (r *dayRule) nthWeekdays() []string {
	if r.relative == nil {
		return nil
	}
	var items []string
	places := [...]string{"first", "second", "third", "fourth", "fifth", "last"}
	for i, weekdays := range slices.Concat(r.relative.nth[:], []set{r.relative.last}) {
		for weekday := range weekdays.all() {
			items = append(items, "the "+places[i]+" "+weekdayName(weekday))
		}
	}
	return items
}

// weekOrder lists weekdays from Monday, or from the start of their stretch if
// they make just one, as in Friday to Monday. Numbers past 6 are in the next week.
func weekOrder(weekdays set) []int {
	weekFrom := func(start int) []int { return (weekdays | weekdays<<7).from(start).below(start + 7).values() }
	for start := range weekdays.all() {
		if week := weekFrom(start); commonStep(week) == 1 {
			return week
		}
	}
	return weekFrom(1)
}

func weekdayName(weekday int) string { return weekdayNames[weekday%7] }
func monthName(number int) string    { return monthNames[number-1] }

// inMonths writes " in June and July" or " from June to August", and nothing
// for all twelve.
func inMonths(months set) string {
	switch {
	case months == allMonths:
		return ""
	case isRange(months.values()):
		return " from " + numberList(months.values(), monthName)
	}
	return " in " + join(mapped(months.values(), monthName), "and")
}

// ofMonths writes " of June and July" or " of every month", and says so if the
// selected days are missing from some of the months.
func ofMonths(months set, selected func(monthShape) set) string {
	text, caveat := " of every month"+inMonths(months), " that has one"
	if !isRange(months.values()) {
		text, caveat = " of "+join(mapped(months.values(), monthName), "and"), " (where there is one)"
	}
	if months.len() > 1 && sometimesMissing(months, selected) {
		return text + caveat
	}
	return text
}

func sometimesMissing(months set, selected func(monthShape) set) bool {
	for number := range months.all() {
		for weekday := range 7 {
			if selected(monthShape{monthLength(commonYear, number), weekday}) == 0 {
				return true
			}
		}
	}
	return false
}

// isRange reports whether values read best as "first to last".
func isRange(values []int) bool { return len(values) >= 3 && commonStep(values) == 1 }
