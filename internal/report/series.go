package report

import (
	"slices"
	"time"
)

const maxPoints = 60

// steps are in seconds. Each divides the next, and past the last they double.
var steps = []int64{1, 5, 15, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, 24 * 3600}

// series counts requests over time, in steps that widen to keep the points few.
type series struct {
	step, first int64 // first is the index, since 1970, of points[0]
	points      []point
}

type point struct{ allowed, refused int64 }

func (s *series) add(second, count int64, refused bool) {
	if s.points == nil {
		s.step, s.first, s.points = 1, second, make([]point, 1, maxPoints)
	}
	i := second/s.step - s.first
	for i < 0 || i >= int64(len(s.points)) {
		step := s.step
		first, last := min(s.first, s.first+i), s.first+max(i, int64(len(s.points))-1)
		if last-first >= maxPoints {
			step *= 2
			if j := slices.Index(steps[:len(steps)-1], s.step); j >= 0 {
				step = steps[j+1]
			}
			first, last = s.first*s.step/step, (s.first+int64(len(s.points))-1)*s.step/step
		}
		*s = s.recut(step, first, int(last-first)+1)
		i = second/s.step - s.first
	}
	if refused {
		s.points[i].refused += count
	} else {
		s.points[i].allowed += count
	}
}

// recut returns the counts on a grid that is no finer and covers them all.
func (s *series) recut(step, first int64, n int) series {
	out := series{step, first, make([]point, n)}
	for i, p := range s.points {
		to := &out.points[(s.first+int64(i))*s.step/step-first]
		to.allowed += p.allowed
		to.refused += p.refused
	}
	return out
}

// export puts s on the grid of the whole report, so that charts can be compared.
func (s *series) export(whole *series) Series {
	if s.points == nil {
		return Series{Allowed: []int64{}, Refused: []int64{}}
	}
	out := Series{Start: time.Unix(whole.first*whole.step, 0).UTC(), Seconds: whole.step}
	for _, p := range s.recut(whole.step, whole.first, len(whole.points)).points {
		out.Allowed, out.Refused = append(out.Allowed, p.allowed), append(out.Refused, p.refused)
	}
	return out
}
