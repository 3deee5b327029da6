package schedule

import (
	"iter"
	"math/bits"
	"slices"
)

// A set holds numbers from 0 to 63, one bit each.
type set uint64

func (s *set) add(n int)     { *s |= 1 << n }
func (s set) has(n int) bool { return s>>n&1 != 0 }
func (s set) len() int       { return bits.OnesCount64(uint64(s)) }
func (s set) first() int     { return bits.TrailingZeros64(uint64(s)) }
func (s set) last() int      { return bits.Len64(uint64(s)) - 1 }

// below returns the members less than n, and from returns the others.
func (s set) below(n int) set { return s & (1<<n - 1) }
func (s set) from(n int) set  { return s &^ (1<<n - 1) }

// nth returns the member that has i members below it.
func (s set) nth(i int) int {
	for ; i > 0; i-- {
		s &= s - 1
	}
	return s.first()
}

// all yields the members in rising order.
func (s set) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := s; rest != 0 && yield(rest.first()); {
			rest &= rest - 1
		}
	}
}

func (s set) values() []int { return slices.Collect(s.all()) }
