package storetest

import (
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/aforo-go/aforo/internal/store"
)

// eachKind returns an op of every kind, which admits that many at once, and one
// more a minute after the last.
func eachKind(most int64) []store.Op {
	return []store.Op{window(most, minute), bucket(1, minute, most), set(most, minute), backoff(most, minute, minute, hour)}
}

// nth makes op a new member, where it is a set's.
func nth(op store.Op, n int) store.Op { return member(op, strconv.Itoa(n)) }

var takeTests = map[string]func(*timeline){
	"a refusal spends none of the other limits": func(l *timeline) {
		for _, site := range eachKind(10) {
			user := window(2, minute)
			for i := range 5 {
				ops := l.take(nth(site, i), user)
				r := ops[0].Result
				l.expect(!r.Refused && r.Charged == (i < 2) && r.Added == (i < 2 && site.Limit.Kind == store.Set) &&
					r.Remaining == int64(max(9-i, 8)), ops[0], "only the first two charged")
			}
			l.allowed(nth(site, 99), 7)
		}
	},
	"every refused op has a wait of its own": func(l *timeline) {
		a, b := window(1, minute), window(1, hour)
		l.take(a, b)
		ops := l.take(a, b)
		l.expect(ops[0].Result.Wait == minute, ops[0], "a minute")
		l.expect(ops[1].Result.Wait == hour, ops[1], "an hour")
	},
	"shadow ops are counted as if enforced and hold nothing back": func(l *timeline) {
		enforced, tight, loose := window(2, minute), shadow(window(1, minute)), shadow(window(5, minute))
		l.take(window(0, minute), loose)
		l.left(loose, 5, 0)
		l.take(tight, enforced, loose)
		ops := l.take(tight, enforced, loose)
		l.expect(ops[0].Result.Refused, ops[0], "a refusal")
		l.expect(ops[1].Result.Charged, ops[1], "a charge")
		l.left(loose, 4, minute)
	},
	"a peek changes nothing and bears on nothing": func(l *timeline) {
		for _, op := range eachKind(1) {
			ops := l.at(0).take(peek(op), peek(window(0, minute)), window(1, minute), shadow(window(1, minute)))
			l.expect(ops[0].Result == store.Result{Remaining: 1}, ops[0], "1 remaining and nothing else")
			l.expect(ops[1].Result.Refused, ops[1], "a refusal")
			l.expect(ops[2].Result.Charged, ops[2], "a charge")
			l.expect(ops[3].Result.Charged, ops[3], "a charge")
			l.allowed(nth(op, 0), 0)
			l.at(2*hour).left(op, 1, 0)
			l.at(-2 * hour).take(peek(op))
			l.at(second).refused(nth(op, 1), 59*second)
		}
	},
	"a limit of zero admits nothing": func(l *timeline) {
		for _, op := range []store.Op{window(0, minute), bucket(0, minute, 5), set(0, minute)} {
			op = l.take(op)[0]
			l.expect(op.Result == store.Result{Refused: true, Firm: true, Wait: minute}, op, "a firm refusal for a minute")
		}
	},
	"counters are apart by limit, kind and key": func(l *timeline) {
		op := window(1, minute)
		id := func(suffix string) store.Op { return changed(op, func(l *store.Limit) { l.ID += suffix }) }
		long := strings.Repeat("k", 5000)
		l.allowed(key(id("a"), "bc"), 0)
		l.allowed(key(id("ab"), "c"), 0)
		for _, k := range []string{"", "\x00", "\x00\x00", "a", "A", "{a}", "\xff", long + "1", long + "2"} {
			l.allowed(key(op, k), 0)
			l.refused(key(op, k), minute)
		}
		for _, other := range eachKind(1)[1:] {
			l.allowed(key(changed(other, func(l *store.Limit) { l.ID = op.Limit.ID }), "a"), 0)
		}
	},
	"one take may name many keys of one limit": func(l *timeline) {
		op := window(2, minute)
		var ops []store.Op
		for i := range 100 {
			ops = append(ops, key(op, strconv.Itoa(i)))
		}
		for remaining := int64(1); remaining >= 0; remaining-- {
			for _, op := range l.take(ops...) {
				l.expect(op.Result.Charged && op.Result.Remaining == remaining, op, "a charge that leaves %d", remaining)
			}
		}
	},
	"an op can be used again": func(l *timeline) {
		op := l.allowed(window(1, minute), 0)
		op = l.refused(op, minute)
		op = l.at(minute).allowed(op, 0)
		copy(op.Key, "new")
		l.allowed(op, 0)
		l.refused(key(op, "key"), minute)
		l.take()
	},
	"a reset forgets its own counters only": func(l *timeline) {
		for _, op := range eachKind(1) {
			l.allowed(nth(op, 0), 0)
			l.allowed(nth(key(op, "other"), 0), 0)
			l.reset(op, key(op, "never seen"))
			l.allowed(nth(op, 1), 0)
			l.refused(nth(key(op, "other"), 1), minute)
		}
	},
	"a refund to a forgotten counter gives nothing extra": func(l *timeline) {
		for _, op := range eachKind(1) {
			first := l.allowed(held(nth(op, 0)), 0)
			l.reset(op)
			l.refund(first)
			l.allowed(nth(op, 1), 0)
			l.refused(nth(op, 2), minute)
		}
	},
	"a lagging clock earns nothing": func(l *timeline) {
		for _, op := range eachKind(2) {
			l.at(100*second).allowed(nth(op, 0), 1)
			l.at(99*second).allowed(nth(op, 1), 0)
			l.refused(nth(op, 2), 61*second)
			l.at(100*second).refused(nth(op, 2), minute)
			l.at(160*second-micro).refused(nth(op, 2), micro)
		}
	},
	"a counter goes on refilling after the clock is reset": func(l *timeline) {
		for _, op := range eachKind(1) {
			l.at(hour).allowed(nth(op, 0), 0)
			l.at(0).refused(nth(op, 1), minute)
			l.at(30*second).refused(nth(op, 1), 30*second)
			l.at(minute).allowed(nth(op, 1), 0)
		}
	},
	"parallel takes admit exactly the limit": func(l *timeline) {
		for _, op := range eachKind(5) {
			l.count("passed", l.race(100, func(i int) []store.Op { return []store.Op{held(nth(op, i))} }), 5)
		}
	},
	"parallel takes in opposite orders are all or nothing": func(l *timeline) {
		tight, loose := window(40, minute), bucket(1, hour, 1000)
		l.count("passed", l.race(200, func(i int) []store.Op {
			if i%2 == 0 {
				return []store.Op{tight, loose}
			}
			return []store.Op{loose, tight}
		}), 40)
		l.left(loose, 960, hour)
	},
}

// race makes that many Takes at once, and counts those that were charged.
func (l *timeline) race(callers int, opsOf func(caller int) []store.Op) int {
	var passed atomic.Int64
	var wg sync.WaitGroup
	start := make(chan struct{})
	for i := range callers {
		wg.Go(func() {
			ops := opsOf(i)
			<-start
			if err := l.store.Take(l.Context(), l.now, ops); err != nil {
				l.Errorf("Take: %v", err)
			} else if ops[0].Result.Charged {
				passed.Add(1)
			}
		})
	}
	close(start)
	wg.Wait()
	return int(passed.Load())
}
