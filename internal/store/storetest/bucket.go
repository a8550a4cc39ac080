package storetest

import (
	"time"

	"github.com/aforo-go/aforo/internal/store"
)

var bucketTests = map[string]func(*timeline){
	"a bucket refills evenly up to its burst": func(l *timeline) {
		op := bucket(60, minute, 5)
		l.left(op, 5, 0)
		l.allowed(cost(op, 5), 0)
		l.firm(l.refused(cost(op, 3), 3*second), true)
		l.at(2500*milli).left(op, 2, 500*milli)
		l.allowed(op, 1)
		l.at(hour).left(op, 5, 0)
		l.refused(cost(op, 6), minute)
	},
	"a bucket's wait is not rounded to a token": func(l *timeline) {
		op := bucket(1, 10*second, 1)
		l.allowed(op, 0)
		l.at(9600*milli).refused(op, 400*milli)
		l.at(10*second).allowed(op, 0)
	},
	"a bucket loses no fraction of a token": func(l *timeline) {
		op := bucket(3, second, 3)
		l.allowed(cost(op, 3), 0)
		l.refused(op, 333334*micro)
		l.at(333334*micro).allowed(op, 0)
		l.at(666667*micro).allowed(op, 0)
		l.at(second-micro).refused(op, micro)
		l.at(second).allowed(op, 0)
	},
	"a busy bucket never jumps back to full": func(l *timeline) {
		op, passed := bucket(3, second, 3), 0
		for i := range time.Duration(101) {
			passed += l.at(i*100*milli).passes(op, 1)
		}
		l.count("passed in 10s", passed, 33)
	},
	"a bucket is exact at the extremes": func(l *timeline) {
		op := bucket(store.MaxAmount-1, year, store.MaxAmount)
		l.allowed(cost(op, store.MaxAmount), 0)
		l.at(year-micro).refused(cost(op, store.MaxAmount-1), micro)
		l.at(year).allowed(cost(op, store.MaxAmount-1), 0)

		fast := bucket(store.MaxAmount, 100*milli, store.MaxAmount)
		l.at(0).allowed(cost(fast, store.MaxAmount), 0)
		l.at(micro).left(fast, 10_000_000, micro)

		slow := cost(bucket(1, year, store.MaxAmount), store.MaxAmount)
		l.allowed(slow, 0)
		slow = l.take(slow)[0]
		l.expect(slow.Result.Refused && slow.Result.Wait >= longestWait, slow, "a wait of 100 years or more")
	},
	"a refund never overfills a bucket": func(l *timeline) {
		op := bucket(60, minute, 10)
		first, other := l.allowed(held(cost(op, 4)), 6), l.allowed(held(cost(op, 4)), 2)
		l.at(1500 * milli).refund(first)
		l.left(op, 7, 500*milli)
		l.refund(other)
		l.left(op, 10, 0)
		l.allowed(cost(op, 10), 0)
		l.refused(op, second)
	},
	"a late refund adds nothing to a bucket": func(l *timeline) {
		op := bucket(5, minute, 5)
		first := l.allowed(held(op), 4)
		l.at(minute).allowed(cost(op, 5), 0)
		l.refund(first)
		l.refused(op, 12*second)
	},
	"a deep bucket settles a charge older than its period": func(l *timeline) {
		op := bucket(1, second, 100)
		first := l.allowed(held(cost(op, 50)), 50)
		l.at(10*second).adjust(first, -30)
		l.left(op, 90, second)
	},
	"a bucket's debt is paid off by the refill": func(l *timeline) {
		op := bucket(60, minute, 5)
		first := l.allowed(held(op), 4)
		l.at(10*second).adjust(first, 15) // the bucket has filled again meanwhile
		l.left(op, 0, 11*second)
		l.refused(cost(op, 2), 12*second)
		l.at(21*second).allowed(op, 0)
	},
	"a bucket's refusal is firm once the holds end": func(l *timeline) {
		op := bucket(1, minute, 2)
		l.allowed(op, 1)
		pending := l.allowed(held(op), 0)
		l.firm(l.refused(op, minute), false)
		l.firm(l.refused(cost(op, 2), 2*minute), true)
		l.adjust(pending, 0)
		l.firm(l.refused(op, minute), true)
	},
	"a bucket records charges made elsewhere": func(l *timeline) {
		op := bucket(60, minute, 5)
		l.at(hour).record(op, 0, 3) // expired
		l.record(op, hour, 7)
		l.refused(op, 3*second)
	},
	"a bucket keeps what is used when its numbers change": func(l *timeline) {
		op := bucket(60, minute, 5)
		l.allowed(cost(op, 5), 0)
		l.refused(changed(op, func(l *store.Limit) { l.Burst = 2 }), 4*second)
		l.refused(withMax(op, 120), 500*milli)
		l.refused(withPeriod(op, hour), minute)
		l.allowed(changed(op, func(l *store.Limit) { l.Burst = 10 }), 4)
	},
	"a shorter period makes no tokens out of a fraction": func(l *timeline) {
		op := bucket(1, hour, 10)
		l.allowed(cost(op, 9), 1)
		l.at(30*minute).allowed(op, 0)
		op = l.take(withPeriod(op, second))[0]
		l.expect(op.Result.Refused && op.Result.Wait <= second, op, "a refusal for a second at most")
	},
}
