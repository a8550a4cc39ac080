package aforo

import "github.com/aforo-go/aforo/internal/crawler"

// UseResolver keeps a test's crawler checks off the network.
func (l *Limiter) UseResolver(r crawler.Resolver) {
	l.crawlers.Close()
	l.crawlers = crawler.New(r, l.wallClock)
}
