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
		return r.describeDates(months) + " and also " + r.describeWeekdays(months)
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
	if r.weekdays != 0 {
		plural := func(weekday int) string { return weekdayName(weekday) + "s" }
		items = append(items, "on "+numberList(weekOrder(r.weekdays), plural)+inMonths(months))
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

// weekOrder lists weekdays with Sunday last, as 7, unless it starts a stretch
// that does not come from Saturday: "Saturday and Sunday", "Sunday to Thursday".
func weekOrder(weekdays set) []int {
	const sunday, saturday = 0, 6
	if weekdays.has(sunday) && weekdays.has(saturday) {
		weekdays = weekdays.from(1)
		weekdays.add(7)
	}
	return weekdays.values()
}

func weekdayName(weekday int) string { return weekdayNames[weekday%7] }
func monthName(number int) string    { return monthNames[number-1] }

// inMonths writes " in June and July" or " from June to August", and nothing
// for all twelve.
func inMonths(months set) string {
	switch {
	case months == allMonths:
		return ""
	case isMonthRange(months):
		return " from " + numberList(months.values(), monthName)
	}
	return " in " + join(mapped(months.values(), monthName), "and")
}

// ofMonths writes " of June and July" or " of every month", and says so if the
// selected days are missing from some months.
func ofMonths(months set, selected func(monthShape) set) string {
	if months != allMonths && !isMonthRange(months) {
		return " of " + join(mapped(months.values(), monthName), "and")
	}
	const commonYear = 2001
	for number := range months.all() {
		for weekday := range 7 {
			if selected(monthShape{monthLength(commonYear, number), weekday}) == 0 {
				return " of every month" + inMonths(months) + " that has one"
			}
		}
	}
	return " of every month" + inMonths(months)
}

func isMonthRange(months set) bool { return months.len() >= 3 && commonStep(months.values()) == 1 }
