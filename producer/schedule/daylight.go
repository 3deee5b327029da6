package schedule

// Clock changes skip some wall times and repeat others. The two rules here are
// the two ways in which a calendar's wall times become instants.

// fixedTime fires when the zone's clocks first reach or pass each wall time. So
// a repeated time fires only once, and all the times that a change skips share
// the first instant after it.
type fixedTime struct {
	calendar *calendar
	zone     *zone
}

func (r fixedTime) next(t int64) int64 {
	return r.zone.firstReaching(r.calendar.next(r.zone.highWater(t-1) + 1))
}

func (r fixedTime) prev(t int64) int64 {
	return r.zone.firstReaching(r.calendar.prev(r.zone.highWater(t)))
}

func (r fixedTime) count(from, until int64) int64 {
	n := r.calendar.count(r.zone.highWater(from-1)+1, r.zone.highWater(until-1)+1)
	for p := range r.zone.periods(span{from, until}) {
		if p.start >= from && p.offset > p.offsetBefore {
			sharing := r.calendar.count(p.start+p.offsetBefore, p.start+p.offset+1)
			n -= max(sharing-1, 0)
		}
	}
	return n
}

func (r fixedTime) describe() string { return r.calendar.describe() }

// elapsedTime fires whenever the zone's clocks show one of the wall times: in
// both passes of a repeated hour, and not at all for a skipped one.
type elapsedTime struct {
	calendar *calendar
	zone     *zone
}

func (r elapsedTime) next(t int64) int64 {
	for t < endOfTime {
		p := r.zone.periodAt(t)
		found := r.calendar.next(t+p.offset) - p.offset
		switch {
		case found < p.end:
			return found
		case p.end-t < maxShift:
			t = p.end // The clocks may be about to go back over times that the search left behind.
		default:
			t = max(p.end, found-maxShift)
		}
	}
	return t
}

func (r elapsedTime) prev(t int64) int64 {
	for t >= startOfTime {
		p := r.zone.periodAt(t)
		found := r.calendar.prev(t+p.offset) - p.offset
		switch {
		case found >= p.start:
			return found
		case t-p.start < maxShift:
			t = p.start - 1
		default:
			t = min(p.start-1, found+maxShift)
		}
	}
	return t
}

func (r elapsedTime) count(from, until int64) int64 {
	var n int64
	for p := range r.zone.periods(span{from, until}) {
		n += r.calendar.count(max(from, p.start)+p.offset, min(until, p.end)+p.offset)
	}
	return n
}

func (r elapsedTime) describe() string { return r.calendar.describe() }
