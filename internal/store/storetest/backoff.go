package storetest

import "time"

var backoffTests = map[string]func(*timeline){
	"a backoff doubles its wait up to the cap, whatever is retried": func(l *timeline) {
		op := backoff(2, 2*second, 10*second, hour)
		l.allowed(op, 1)
		l.left(op, 1, hour)
		l.allowed(op, 0)
		var last time.Duration
		for _, wait := range []time.Duration{2 * second, 4 * second, 8 * second, 10 * second, 10 * second} {
			l.firm(l.refused(op, wait), true)
			l.left(op, 0, wait)
			last += wait
			l.at(last-micro).refused(op, micro)
			l.at(last).left(op, 1, hour-wait)
			l.allowed(op, 0)
		}
		l.at(last+hour).allowed(op, 1)
	},
	"a backoff stays at its cap after many doublings": func(l *timeline) {
		op := backoff(1, second, minute, hour)
		for i := range time.Duration(80) {
			l.at(i*minute).allowed(op, 0)
		}
		l.refused(op, minute)
	},
	"a backoff waits no longer than it remembers": func(l *timeline) {
		op := backoff(1, hour, hour, minute)
		l.allowed(op, 0)
		l.refused(op, minute)
		l.at(minute).allowed(op, 0)
	},
	"a backoff without free attempts admits the first": func(l *timeline) {
		op := backoff(0, second, minute, hour)
		l.allowed(op, 0)
		l.refused(op, second)
	},
	"a refund takes back an attempt and its wait, and no more": func(l *timeline) {
		op := held(backoff(1, 2*second, minute, hour))
		l.adjust(l.allowed(op, 0), 0)
		success := l.at(2*second).allowed(op, 0)
		l.firm(l.refused(op, 4*second), false)
		l.refund(success)
		l.adjust(l.allowed(op, 0), 0)
		l.firm(l.refused(op, 4*second), true)
	},
	"refunded attempts do not keep a backoff from being forgotten": func(l *timeline) {
		op := held(backoff(3, second, minute, hour))
		l.adjust(l.allowed(op, 2), 0)
		for i := range time.Duration(50) {
			l.refund(l.at(i*minute).allowed(op, 1))
		}
		l.at(hour).left(op, 3, 0)
	},
	"a late refund takes no later attempt back": func(l *timeline) {
		op := backoff(1, second, minute, hour)
		first := l.allowed(held(op), 0)
		l.at(hour).allowed(op, 0)
		l.refund(first)
		l.refused(op, second)
	},
	"a backoff records attempts made elsewhere": func(l *timeline) {
		op := backoff(2, 10*second, hour, hour)
		l.at(10*second).record(op, 5*second, 2)
		l.record(op, 0, 1)
		l.refused(op, 15*second)
	},
}
