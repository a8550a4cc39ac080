package storetest

import "strconv"

var setTests = map[string]func(*timeline){
	"a full set admits only its members": func(l *timeline) {
		op := set(2, minute)
		a := l.allowed(member(op, "a"), 1)
		l.expect(a.Result.Added, a, "Added")
		l.at(10*second).allowed(member(op, "b"), 0)
		l.firm(l.refused(member(op, "c"), 50*second), true)
		a = l.at(20*second).allowed(member(op, "a"), 0)
		l.expect(!a.Result.Added, a, "not Added")
		l.at(minute).refused(member(op, "c"), 10*second)
		l.at(70*second).allowed(member(op, "c"), 0)
		l.allowed(member(key(op, "other"), "a"), 1)
	},
	"a member lives for the period of the last op that named it": func(l *timeline) {
		op := set(2, hour)
		l.allowed(member(op, "a"), 1)
		l.allowed(member(op, "b"), 0)
		l.allowed(member(withPeriod(op, minute), "b"), 0)
		l.left(op, 0, minute)
		l.at(minute).left(op, 1, 59*minute)
	},
	"a refund removes only a member that its op added": func(l *timeline) {
		op := held(set(1, minute))
		first, again := l.allowed(member(op, "a"), 0), l.allowed(member(op, "a"), 0)
		l.refund(again)
		l.firm(l.refused(member(op, "b"), minute), false)
		l.refund(first)
		kept := l.allowed(member(op, "b"), 0)
		l.adjust(kept, 0)
		l.firm(l.refused(member(op, "a"), minute), true)
	},
	"a renewed member is released by the op that added it": func(l *timeline) {
		op := member(held(set(1, minute)), "a")
		first := l.allowed(op, 0)
		l.at(50*second).allowed(op, 0)
		l.at(100 * second).refund(first)
		l.left(op, 1, 0)
	},
	"a lowered set waits for enough members to leave": func(l *timeline) {
		op := set(3, minute)
		l.allowed(member(op, "a"), 2)
		l.at(10*second).allowed(member(op, "b"), 1)
		l.at(20*second).allowed(member(op, "c"), 0)
		op = withMax(op, 2)
		l.refused(member(op, "d"), 50*second)
		l.left(op, 0, 50*second)
		l.allowed(member(op, "c"), 0)
	},
	"a set records members admitted elsewhere": func(l *timeline) {
		op := set(1, minute)
		l.at(70*second).record(member(op, "expired"), 10*second, 1)
		l.left(op, 1, 0)
		l.record(member(op, "a"), 30*second, 1)
		l.record(member(op, "b"), 40*second, 1)
		l.record(member(op, "b"), 20*second, 1)
		l.refused(member(op, "c"), 30*second)
	},
	"a large set counts exactly": func(l *timeline) {
		op := set(300, hour)
		for i := range 300 {
			l.now++
			l.allowed(member(op, strconv.Itoa(i)), int64(299-i))
		}
		l.refused(member(op, "more"), hour-299*micro)
		l.at(hour+100*micro).left(op, 100, micro)
	},
}
