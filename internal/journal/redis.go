package journal

import (
	"context"
	"errors"
	"time"

	"github.com/redis/rueidis"
)

// Connection is a shared store's way to its server.
type Connection interface {
	// Client is nil while there is no connection.
	Client() rueidis.Client
	Prefix() string
}

// Redis returns the shelf of a fleet. A segment is a string, and each day has a
// sorted set of its segments, scored by size. Every key expires, and no command
// names two, so that a Cluster needs nothing more.
func Redis(c Connection) Shelf { return redisShelf{c} }

type redisShelf struct{ Connection }

const day = 24 * time.Hour

var errNoConnection = errors.New("the store is out of reach")

func (r redisShelf) key(name string) string { return r.Prefix() + "journal:" + name }

func (r redisShelf) index(at time.Time) string { return r.key(at.UTC().Format("20060102")) }

// do sends commands at once, and fails if any does.
func (r redisShelf) do(ctx context.Context, build func(rueidis.Builder) rueidis.Commands) ([]rueidis.RedisResult, error) {
	client := r.Client()
	if client == nil {
		return nil, errNoConnection
	}
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	results := client.DoMulti(ctx, build(client.B())...)
	for _, result := range results {
		if err := result.Error(); err != nil {
			return nil, err
		}
	}
	return results, nil
}

func (r redisShelf) put(ctx context.Context, name string, data []byte) error {
	at := segmentStart(name)
	life := max(time.Until(at.Add(MaxAge)), time.Second)
	_, err := r.do(ctx, func(b rueidis.Builder) rueidis.Commands {
		return rueidis.Commands{
			b.Zadd().Key(r.index(at)).ScoreMember().ScoreMember(float64(len(data)), name).Build(),
			b.Pexpire().Key(r.index(at)).Milliseconds((life + day).Milliseconds()).Build(),
			b.Set().Key(r.key(name)).Value(rueidis.BinaryString(data)).Px(life).Build(),
		}
	})
	return err
}

func (r redisShelf) get(ctx context.Context, names []string) ([][]byte, error) {
	results, err := r.do(ctx, func(b rueidis.Builder) (commands rueidis.Commands) {
		for _, name := range names {
			commands = append(commands, b.Mget().Key(r.key(name)).Build()) // the documented ACL has no GET
		}
		return commands
	})
	found := make([][]byte, len(results))
	for i, result := range results {
		if values, _ := result.AsStrSlice(); len(values) == 1 && values[0] != "" {
			found[i] = []byte(values[0])
		}
	}
	return found, err
}

// list asks for one day at a time, so that decisions get their turn in between.
func (r redisShelf) list(ctx context.Context, since time.Time) (map[string]int64, error) {
	sizes := map[string]int64{}
	for at := since.Truncate(day); at.Before(time.Now().Add(time.Hour)); at = at.Add(day) {
		results, err := r.do(ctx, func(b rueidis.Builder) rueidis.Commands {
			return rueidis.Commands{b.Zrange().Key(r.index(at)).Min("0").Max("-1").Withscores().Build()}
		})
		if err != nil {
			return nil, err
		}
		members, err := results[0].AsZScores()
		if err != nil {
			return nil, err
		}
		for _, m := range members {
			sizes[m.Member] = int64(m.Score)
		}
	}
	return sizes, nil
}

func (r redisShelf) remove(ctx context.Context, name string) error {
	_, err := r.do(ctx, func(b rueidis.Builder) rueidis.Commands {
		return rueidis.Commands{b.Del().Key(r.key(name)).Build(), b.Zrem().Key(r.index(segmentStart(name))).Member(name).Build()}
	})
	return err
}
