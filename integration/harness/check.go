package harness

import (
	"fmt"
	"slices"
	"time"

	"github.com/tickq/tickq/store"
)

// breach is a kind of broken promise.
type breach string

const (
	doubled     breach = "doubled"
	unaccounted breach = "unaccounted for"
	invented    breach = "never due"
	early       breach = "early"
	overlapped  breach = "overlapped"
	disordered  breach = "out of order"
	unfenced    breach = "fence did not grow"
	misrecorded breach = "recorded wrongly"
	inexact     breach = "income not exact"
	unfinished  breach = "left unfinished"
)

// violations has the cases of each breach.
type violations map[breach][]string

type checker struct {
	*history
	found  violations
	ledger map[key]*tick
	runsOf map[key][]*run
}

// check compares a history with the promises. It shares no logic with tickq.
func check(h *history) violations {
	c := &checker{history: h, found: violations{}, ledger: map[key]*tick{}, runsOf: map[key][]*run{}}
	for _, k := range h.ticks {
		if c.ledger[k.key] != nil {
			c.report(doubled, "%v has two rows", k.key)
		}
		c.ledger[k.key] = k
	}
	for _, r := range h.runs {
		c.runsOf[r.key] = append(c.runsOf[r.key], r)
	}

	for _, t := range h.tasks {
		c.checkDueTimes(t)
		c.checkGaps(t)
	}
	for _, k := range c.ledger {
		c.checkWasDue(k)
		c.checkRecord(k)
		c.checkIncome(k)
	}
	for key, runs := range c.runsOf {
		c.checkStarts(c.ledger[key], runs)
	}
	c.checkGates()
	return c.found
}

func (c *checker) report(b breach, format string, args ...any) {
	c.found[b] = append(c.found[b], fmt.Sprintf(format, args...))
}

// checkDueTimes wants each due time as a tick of every shard or in a gap, and not both.
func (c *checker) checkDueTimes(t *task) {
	step := micros(t.every.Microseconds())
	for _, life := range t.surely {
		for fire := (life.from/step + 1) * step; fire <= min(life.through, c.until); fire += step {
			if t.After != "" && !c.allDone(t.After, fire) {
				continue
			}
			inGap := slices.ContainsFunc(c.gaps[t.Name], func(g gap) bool { return g.first <= fire && fire <= g.last })
			for shard := range t.shards() {
				switch key := (key{t.Name, fire, shard}); {
				case c.ledger[key] == nil && !inGap:
					c.report(unaccounted, "%v is neither a tick nor in a gap", key)
				case c.ledger[key] != nil && inGap:
					c.report(doubled, "%v is both a tick and in a gap", key)
				}
			}
		}
	}
}

func (c *checker) allDone(name string, fire micros) bool {
	for shard := range c.tasks[name].shards() {
		if k := c.ledger[key{name, fire, shard}]; k == nil || k.state != store.Done {
			return false
		}
	}
	return true
}

func (c *checker) checkGaps(t *task) {
	for i, g := range c.gaps[t.Name] {
		if least, most := t.dueIn(g, t.surely), t.dueIn(g, t.maybe); g.count < least || g.count > most {
			c.report(misrecorded, "%s has a gap from %v to %v that counts %d, not %d to %d", t.Name, g.first, g.last, g.count, least, most)
		}
		if slices.ContainsFunc(c.gaps[t.Name][:i], func(o gap) bool { return o.first <= g.last && g.first <= o.last }) {
			c.report(doubled, "%s has fire times from %v on in two gaps", t.Name, g.first)
		}
		if !(g.reason == store.GapStale && t.CatchUp != store.CatchUpAll || g.reason == store.GapRemoved && t.deletedAfter(g.last)) {
			c.report(unaccounted, "%s has no excuse for its %q gap from %v to %v", t.Name, g.reason, g.first, g.last)
		}
	}
}

// dueIn counts a gap's due times. It may reach across a time in which the task was deleted, and had none.
func (t *task) dueIn(g gap, lives []span) (n int) {
	for fire := g.first; fire <= g.last; fire = fire.add(t.every) {
		if slices.ContainsFunc(lives, func(life span) bool { return life.has(fire) }) {
			n++
		}
	}
	return n
}

func (t *task) deletedAfter(at micros) bool {
	return slices.ContainsFunc(t.maybe, func(life span) bool { return at <= life.through && life.through != forever })
}

func (c *checker) checkWasDue(k *tick) {
	t := c.tasks[k.task]
	existed := slices.ContainsFunc(t.maybe, func(life span) bool { return life.has(k.fire) })
	if !existed || k.fire%micros(t.every.Microseconds()) != 0 || k.shard >= t.shards() || t.After != "" && !c.allDone(t.After, k.fire) {
		c.report(invented, "%v", k)
	}
}

// checkRecord compares what the ledger says of a tick with what its handler did.
func (c *checker) checkRecord(k *tick) {
	t := c.tasks[k.task]
	var last *run // The run of the attempt that the ledger describes, if that reached its handler.
	for _, r := range c.runsOf[k.key] {
		if r.attempt > k.attempt && k.state.Ended() {
			c.report(misrecorded, "%v, yet there was a later attempt %v", k, r)
		} else if r.attempt == k.attempt {
			last = r
		}
	}
	worked := last != nil && last.ending == succeeded

	switch {
	case !k.state.Ended():
		if k.fire <= c.until {
			c.report(unfinished, "%v", k)
		}
	case k.state == store.Done:
		if !worked || last.node != k.node {
			c.report(misrecorded, "%v, yet that attempt was %v", k, last)
		}
	case k.reason == "":
		c.report(unaccounted, "%v without a reason", k)
	case k.state == store.Skipped:
		if t.CatchUp == store.CatchUpAll || k.attempt > 0 {
			c.report(unaccounted, "%v, and may not be skipped", k)
		}
	case k.state == store.Cancelled:
		if !t.deletedAfter(k.fire) {
			c.report(unaccounted, "%v, and nobody cancelled it", k)
		}
	case k.state == store.Failed:
		if worked && !t.transactional() { // A transaction can still fail to commit.
			c.report(misrecorded, "%v, yet that attempt was %v", k, last)
		}
	case t.rerunnable() && len(k.lost) < lossesAllowed:
		c.report(unaccounted, "%v, and should have run again", k)
	}
}

// lossesAllowed is how many losses in a row end a tick that may run again.
const lossesAllowed = 3

func (c *checker) checkIncome(k *tick) {
	want := 0
	if k.state == store.Done && c.tasks[k.task].transactional() {
		want = 1
	}
	if got := c.income[k.key]; got != want {
		c.report(inexact, "%v, and was credited %d times", k, got)
	}
}

// checkStarts wants a reason for each start of a tick, and none too soon.
func (c *checker) checkStarts(k *tick, runs []*run) {
	if k == nil {
		c.report(invented, "%v has no tick", runs[0])
		return
	}
	t := c.tasks[k.task]
	slices.SortFunc(runs, func(a, b *run) int { return a.attempt - b.attempt })
	for i, r := range runs {
		if r.start < r.fire || t.After != "" && !c.workedBefore(t.After, r) {
			c.report(early, "%v", r)
		}
		if i == 0 {
			continue
		}
		before := runs[i-1]
		retry := i <= t.Retries && (before.ending == errored || before.ending == stopped) && !slices.Contains(k.lost, before.attempt)
		rerun := t.transactional() || t.Idempotent && (before.ending == stopped || slices.Contains(k.lost, before.attempt))
		if before.attempt == r.attempt || !retry && !rerun {
			c.report(doubled, "%v after %v", r, before)
		}
		if r.fence <= before.fence {
			c.report(unfenced, "%v after %v", r, before)
		}
	}
}

// workedBefore reports that every shard of the leader had done its work when r began.
func (c *checker) workedBefore(leader string, r *run) bool {
	for shard := range c.tasks[leader].shards() {
		if !slices.ContainsFunc(c.runsOf[key{leader, r.fire, shard}], func(l *run) bool { return l.ending == succeeded && l.end <= r.start }) {
			return false
		}
	}
	return true
}

// checkGates goes through each gate's runs in the order of their fences, which is
// the order that an outside system would hold them to.
func (c *checker) checkGates() {
	byGate := map[key][]*run{}
	for _, r := range c.runs {
		if gate := (key{task: r.task, shard: r.shard}); c.tasks[r.task].Overlap != store.OverlapAllow {
			byGate[gate] = append(byGate[gate], r)
		}
	}
	for _, runs := range byGate {
		slices.SortStableFunc(runs, func(a, b *run) int { return int(a.fence - b.fence) })
		var open []*run // Those that had not ended when the last one started.
		var newest micros
		for i, r := range runs {
			if i > 0 && r.fence == runs[i-1].fence {
				c.report(unfenced, "%v after %v", r, runs[i-1])
			}
			if r.fire < newest && !c.cuedLate(r) {
				c.report(disordered, "%v after fire time %v", r, newest)
			}
			open = slices.DeleteFunc(open, func(o *run) bool { return o.end <= r.start })
			for _, o := range open {
				if !c.stalled(o.node, r.start) {
					c.report(overlapped, "%v began during %v", r, o)
				}
			}
			open, newest = append(open, r), max(newest, r.fire)
		}
	}
}

// cuedLate excuses a follower whose leader's true outcome came after newer ticks had run.
// A transaction that was given up has no such outcome.
func (c *checker) cuedLate(r *run) bool {
	t, k := c.tasks[r.task], c.ledger[r.key]
	return t.After != "" && !c.tasks[t.After].transactional() && k != nil && k.cause == store.ByBackfill
}

// stalled reports that a node could not have stopped its own run by then.
func (c *checker) stalled(node string, at micros) bool {
	const wakingUp = 500 * time.Millisecond
	return slices.ContainsFunc(c.stalls[node], func(s span) bool { return span{s.from, s.through.add(wakingUp)}.has(at) })
}
