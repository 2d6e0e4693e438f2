package pipeline

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

// unit is work that stays on one shard. Times are whole numbers, so that every machine adds them
// up to the same split.
type unit struct {
	suite string
	specs []report.Assignment
	time  time.Duration
	// needs holds the time of each thing that a shard sets up once, for all the units that need it.
	needs map[string]time.Duration
}

// share is the units of one shard.
type share struct {
	units []*unit
	time  time.Duration
	// users counts the units of each need.
	users map[string]int
}

// setUp returns the time of a unit's needs that have exactly that many users here.
func (s *share) setUp(u *unit, users int) (total time.Duration) {
	for need, cost := range u.needs {
		if s.users[need] == users {
			total += cost
		}
	}
	return total
}

func (s *share) add(u *unit) {
	s.units, s.time = append(s.units, u), s.time+u.time+s.setUp(u, 0)
	for need := range u.needs {
		s.users[need]++
	}
}

func (s *share) remove(u *unit) {
	s.units, s.time = slices.DeleteFunc(s.units, func(other *unit) bool { return other == u }), s.time-u.time-s.setUp(u, 1)
	for need := range u.needs {
		s.users[need]--
	}
}

// split deals units to shards so that the slowest ends early. It deals whole suites, longest first,
// and then breaks one up only where that gains more than the second set-up costs. The units of a
// suite must have the same needs, and each must take some time. Their order does not matter.
func split(units []*unit, count int) []*share {
	units = slices.SortedFunc(slices.Values(units), func(a, b *unit) int {
		return cmp.Or(cmp.Compare(a.suite, b.suite), cmp.Compare(a.specs[0].Name, b.specs[0].Name))
	})
	suites := map[string]*share{}
	for _, u := range units {
		if suites[u.suite] == nil {
			suites[u.suite] = &share{users: map[string]int{}}
		}
		suites[u.suite].add(u)
	}
	shares := make([]*share, count)
	for i := range shares {
		shares[i] = &share{users: map[string]int{}}
	}
	for _, name := range slices.SortedFunc(maps.Keys(suites), func(a, b string) int {
		return cmp.Or(longestFirst(suites[a], suites[b]), cmp.Compare(a, b))
	}) {
		whole := suites[name].units
		emptiest := slices.MinFunc(shares, func(a, b *share) int {
			return cmp.Compare(a.time+a.setUp(whole[0], 0), b.time+b.setUp(whole[0], 0))
		})
		for _, u := range whole {
			emptiest.add(u)
		}
	}
	for moved := true; moved; {
		moved = false
		for rank, from := range slices.SortedStableFunc(slices.Values(shares), longestFirst) {
			if moved = relieve(from, shares, rank == 0); moved {
				break
			}
		}
	}
	return shares
}

func longestFirst(a, b *share) int { return cmp.Compare(b.time, a.time) }

// relieve makes the best move of a unit that leaves both shards shorter than its own was. Only for
// the slowest shard does a busy one take on a further set-up.
func relieve(from *share, shares []*share, slowest bool) (moved bool) {
	var best struct {
		unit *unit
		to   *share
		cost time.Duration
	}
	for _, u := range from.units {
		left := from.time - u.time - from.setUp(u, 1)
		for _, to := range shares {
			setUp := to.setUp(u, 0)
			longer := max(left, to.time+u.time+setUp)
			if longer >= from.time || !slowest && setUp > 0 && len(to.units) > 0 {
				continue
			}
			if best.unit == nil || longer+setUp < best.cost {
				best.unit, best.to, best.cost = u, to, longer+setUp
			}
		}
	}
	if best.unit == nil {
		return false
	}
	from.remove(best.unit)
	best.to.add(best.unit)
	return true
}
