package storetest

import (
	"time"

	"github.com/aforo-go/aforo/internal/store"
)

var windowTests = map[string]func(*timeline){
	"a small window gives each charge back exactly a period later": func(l *timeline) {
		op := window(3, minute)
		l.left(op, 3, 0)
		first := l.allowed(op, 2)
		l.expect(first.Result == store.Result{Charged: true, At: epoch, Remaining: 2, Reset: minute}, first, "At and Reset set")
		l.at(micro).allowed(op, 1)
		l.at(20*second).allowed(op, 0)
		l.firm(l.at(30*second).refused(op, 30*second), true)
		l.refused(cost(op, 2), 30*second+micro)
		l.refused(cost(op, 3), 50*second)
		l.at(minute-micro).refused(op, micro)
		l.at(minute).allowed(op, 0)
		l.left(op, 0, micro)
		l.at(2*minute).left(op, 3, 0)
	},
	"a large window dates a cell by its latest charge": func(l *timeline) {
		op := window(100, 32*second)
		l.allowed(cost(op, 50), 50)
		l.at(second-micro).allowed(cost(op, 20), 30)
		l.at(second).allowed(cost(op, 30), 0)
		l.at(32*second).refused(op, second-micro)
		l.refused(cost(op, 71), second)
		l.at(33*second-micro).left(op, 70, micro)
	},
	"a window has no edge to straddle": func(l *timeline) {
		op := window(100, minute)
		l.count("before the minute", l.at(minute-milli).passes(op, 100), 100)
		l.count("after the minute", l.at(minute+milli).passes(op, 100), 0)
	},
	"a slow steady caller is never refused": func(l *timeline) {
		op := window(10, minute)
		l.allowed(op, 9)
		for i := range time.Duration(40) {
			l.at((i+1)*30*second).allowed(op, 8)
		}
	},
	"a refused cost burns nothing": func(l *timeline) {
		op := window(10, minute)
		l.firm(l.refused(cost(op, 100), minute), true)
		l.allowed(cost(op, 8), 2)
		r := l.at(second).refused(cost(op, 5), 59*second)
		l.expect(r.Result.Remaining == 2 && r.Result.Reset == 59*second, r, "2 remaining for 59s")
		l.allowed(op, 1)
	},
	"a window counts to the largest amount over the longest period": func(l *timeline) {
		op := window(store.MaxAmount, year)
		l.allowed(cost(op, store.MaxAmount-1), 1)
		l.at(year/2).allowed(op, 0)
		l.refused(op, year/2)
		l.at(year).left(op, store.MaxAmount-1, year/2)
	},
	"a refund goes to the slot of its charge": func(l *timeline) {
		for _, most := range []int64{5, 500} {
			op := window(most, minute)
			first := l.at(0).allowed(held(cost(op, 2)), most-2)
			l.at(10*second).allowed(op, most-3)
			l.at(20 * second).refund(first)
			l.left(op, most-1, 50*second)
		}
	},
	"a refund finds a slot that a later charge has dated": func(l *timeline) {
		op := window(100, 32*second)
		first := l.allowed(held(cost(op, 60)), 40)
		l.at(500*milli).allowed(op, 39)
		l.refund(first)
		l.left(op, 99, 32*second)
	},
	"a late refund or debt changes nothing": func(l *timeline) {
		op := window(5, minute)
		first, other := l.allowed(held(op), 4), l.allowed(held(op), 3)
		l.at(minute).allowed(op, 4)
		l.refund(first)
		l.adjust(other, 3)
		l.count("after the refund", l.passes(op, 6), 4)
	},
	"a refund after a reset takes nothing from later charges": func(l *timeline) {
		op := window(5, minute)
		first := l.allowed(held(op), 4)
		l.reset(op)
		l.at(second).allowed(op, 4)
		l.refund(first)
		l.left(op, 4, minute)
	},
	"a window's debt lasts as long as its charge": func(l *timeline) {
		op := window(10, minute)
		l.allowed(op, 9)
		reserved := l.at(10*second).allowed(held(cost(op, 4)), 5)
		l.at(20*second).adjust(reserved, 20)
		l.left(op, 0, 50*second)
		l.firm(l.at(minute).refused(op, 10*second), true)
		l.at(70*second).allowed(op, 9)
	},
	"a window's refusal is firm once the holds end": func(l *timeline) {
		op := window(3, minute)
		l.allowed(op, 2)
		a, b := l.allowed(held(op), 1), l.at(second).allowed(held(op), 0)
		l.firm(l.refused(cost(op, 2), 59*second), false)
		l.firm(l.refused(cost(op, 3), minute), true)
		l.adjust(a, 0)
		l.firm(l.refused(cost(op, 2), 59*second), true)
		l.firm(l.refused(op, 59*second), false)
		l.adjust(b, 0)
		l.firm(l.refused(op, 59*second), true)
	},
	"a window records charges made elsewhere at their time": func(l *timeline) {
		op := window(10, minute)
		l.at(70*second).record(op, 10*second, 9) // expired
		l.record(op, 50*second, 3)
		l.allowed(op, 6)
		l.record(op, 30*second, 8)
		l.refused(op, 20*second)
		l.at(90*second).left(op, 6, 20*second)
	},
	"a window keeps its count when its numbers change": func(l *timeline) {
		op := window(5, minute)
		l.allowed(cost(op, 2), 3)
		l.at(10*second).allowed(cost(op, 3), 0)
		l.refused(withMax(op, 5), 50*second)
		l.refused(withMax(op, 2), minute)
		l.allowed(withMax(op, 10), 4)
		l.allowed(withMax(op, 1000), 993)
		l.left(withPeriod(op, 5*second), 0, 5*second)
		l.refused(withPeriod(op, hour), hour)
	},
	"a ban ends on time however often it is tried": func(l *timeline) {
		op := withBan(window(1, minute), hour)
		l.allowed(op, 0)
		l.at(second).refused(op, hour)
		l.firm(l.at(45*minute+second).refused(op, 15*minute), true)
		l.left(op, 0, 15*minute)
		l.allowed(key(op, "other"), 0)
		l.at(hour+second-micro).refused(op, micro)
		l.at(hour+second).allowed(op, 0)
		l.refused(op, hour)
	},
	"a ban shorter than the wait does not shorten it": func(l *timeline) {
		op := withBan(window(1, hour), minute)
		l.allowed(op, 0)
		l.refused(op, hour)
		l.at(hour).allowed(op, 0)
	},
	"neither held charges nor a peek start a ban": func(l *timeline) {
		op := withBan(window(1, minute), hour)
		pending := l.allowed(held(op), 0)
		l.firm(l.refused(op, minute), false)
		l.refund(pending)
		l.allowed(op, 0)
		l.refused(peek(op), minute)
		l.at(minute).allowed(op, 0)
	},
	"a ban starts whatever became of the other ops": func(l *timeline) {
		op, watched := withBan(window(1, minute), hour), shadow(withBan(window(1, minute), hour))
		l.take(op, watched)
		l.take(window(0, minute), op, watched)
		l.at(2*minute).refused(op, 58*minute)
		l.refused(watched, 58*minute)
	},
	"a reset lifts a ban": func(l *timeline) {
		op := withBan(window(1, minute), hour)
		l.allowed(op, 0)
		l.refused(op, hour)
		l.reset(op)
		l.allowed(op, 0)
	},
	"a ban does not outlast its length when the clock is reset": func(l *timeline) {
		op := withBan(window(1, minute), 10*minute)
		l.at(5*hour).allowed(op, 0)
		l.refused(op, 10*minute)
		l.at(0).refused(op, 10*minute)
		l.at(10*minute).allowed(op, 0)
	},
}
