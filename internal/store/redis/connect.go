package redis

import (
	"context"
	"crypto/sha1"
	"crypto/tls"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/redis/rueidis"

	"github.com/aforo-go/aforo/internal/store/fallback"
)

// dialTimeout bounds a connection and its handshake.
const dialTimeout = 1500 * time.Millisecond

var errNotCluster = errors.New("the URL names a Cluster, but the server is not in cluster mode")

//go:embed lua/hello.lua
var helloSource string

var hello = newScript(helloSource)

// conn is a client that has reached its servers.
type conn struct {
	rueidis.Client
	cluster bool
}

func dialUnix(ctx context.Context, path string, dialer *net.Dialer, _ *tls.Config) (net.Conn, error) {
	return dialer.DialContext(ctx, "unix", path)
}

func (s *Store) dial() (*conn, error) {
	o := s.target.option
	o.Dialer.Timeout, o.Sentinel.Dialer.Timeout = dialTimeout, dialTimeout
	o.ConnWriteTimeout = 2 * s.patience
	o.ReadBufferEachConn, o.WriteBufferEachConn = 1<<16, 1<<16
	o.DisableCache = true
	o.ClusterOption.MaxMovedRedirections = 8
	// A charge is never sent twice. ConnLifetime must stay unset too: it resends.
	o.DisableRetry = true
	// A batch does its own I/O on a pooled connection, with no goroutine between.
	o.DisableAutoPipelining = true

	client, err := rueidis.NewClient(o)
	if err == nil && s.target.cluster && client.Mode() != rueidis.ClientModeCluster ||
		err != nil && strings.Contains(err.Error(), "cluster support disabled") {
		err = errNotCluster
	}
	if err != nil {
		if client != nil {
			client.Close()
		}
		return nil, err
	}
	return &conn{client, client.Mode() == rueidis.ClientModeCluster}, nil
}

// hangUp discards c, so that the next Ping finds the servers anew.
func (s *Store) hangUp(c *conn) {
	if s.conn.CompareAndSwap(c, nil) {
		go c.Close() // takes a second if the server is silent
	}
}

// Ping connects if need be, checks that every shard accepts writes, and agrees
// on the secret with the other instances. It waits longer than other calls.
func (s *Store) Ping(ctx context.Context) error {
	s.dialing.Lock()
	defer s.dialing.Unlock()
	c := s.conn.Load()
	if c == nil {
		var err error
		if c, err = s.dial(); err != nil {
			return withoutArguments(err)
		}
	}
	deadline := time.Now().Add(s.patience)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	err := s.greet(ctx, c)
	s.conn.Store(c)
	switch {
	case err == nil:
		if c.cluster {
			s.findServers(ctx, c)
		}
		return nil
	case timedOut(err) && starved(deadline, s.patience*3/4):
		return fmt.Errorf("%w: %w", fallback.ErrBusy, err)
	case timedOut(err):
		err = fmt.Errorf("no answer within %v: %w", s.patience, err)
	}
	s.hangUp(c)
	return withoutArguments(err)
}

// withoutArguments cuts off a server's echo of a command that it does not
// know, which may hold a password or the secret.
func withoutArguments(err error) error {
	if text, _, echoed := strings.Cut(err.Error(), ", with args"); echoed {
		return errors.New(text)
	}
	return err
}

func (s *Store) greet(ctx context.Context, c *conn) error {
	greetLane := func(lane int, offer ...string) error {
		secret, err := hello.run(ctx, c, []string{string(s.appendStem(nil, lane)) + "secret"}, offer...)
		if agreed := []byte(secret); len(agreed) > 0 {
			s.secret.Store(&agreed)
		}
		if timedOut(err) && s.signsOf(lane).answered.within(s.patience*3/4) {
			return nil // it is counting, and only slow
		}
		return err
	}
	var errs [lanes]error
	var wg sync.WaitGroup
	for lane := 1; c.cluster && lane < lanes; lane++ {
		wg.Go(func() { errs[lane] = greetLane(lane) })
	}
	errs[0] = greetLane(0, string(*s.secret.Load()))
	wg.Wait()
	return firstError(errs[:])
}

func firstError(errs []error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// Misconfiguration explains an error from Ping that waiting will not cure. For
// any other it returns nil.
func Misconfiguration(err error) error {
	if err == nil {
		return nil
	}
	for _, known := range [][2]string{
		{"WRONGPASS", "the user name or password is wrong"},
		{"NOAUTH", "the server needs a password, as in redis://:PASSWORD@host"},
		{"NOPERM", "the user lacks a permission (see docs/redis.md)"},
		{"DENIED", "the server accepts no remote clients"},
		{"DB index is out of range", "the server has no such database"},
		{"SELECT is not allowed", "a Cluster has only database 0"},
		{"unexpected symbol near '#'", "Redis 7 or later, or Valkey, is needed"},
		{"unknown command", "the server is not a Redis 7 or Valkey of the kind that the URL names"},
		{"unknown message type", "the server does not speak the Redis protocol"},
		{"No such master", "the sentinels know no primary of that name"},
		{"x509: ", "the server's certificate is not trusted (see ca and server_name in docs/redis.md)"},
		{"tls: ", "the TLS handshake failed"},
		{errNotCluster.Error(), "use redis://"},
	} {
		if strings.Contains(err.Error(), known[0]) {
			if known[0] == "NOAUTH" { // the server's own words are about its handshake
				return errors.New(known[1])
			}
			return fmt.Errorf("%s: %w", known[1], err)
		}
	}
	return nil
}

// script is a Lua script whose reply is a string.
type script struct{ source, sha string }

func newScript(source string) script {
	sum := sha1.Sum([]byte(source))
	return script{source, hex.EncodeToString(sum[:])}
}

// run differs from rueidis.Lua in that a Cluster's many small calls share one
// pipeline to each shard.
func (s script) run(ctx context.Context, c *conn, keys []string, args ...string) (string, error) {
	do := func(cmd rueidis.Completed) (string, error) {
		if c.cluster {
			cmd = cmd.ToPipe()
		}
		return c.Do(ctx, cmd).ToString()
	}
	reply, err := do(c.B().Evalsha().Sha1(s.sha).Numkeys(int64(len(keys))).Key(keys...).Arg(args...).Build())
	if replied(err, "NOSCRIPT") { // so nothing ran
		return do(c.B().Eval().Script(s.source).Numkeys(int64(len(keys))).Key(keys...).Arg(args...).Build())
	}
	return reply, err
}

// replied reports whether err is an error reply with one of the codes.
func replied(err error, codes ...string) bool {
	if err == nil {
		return false
	}
	reply, ok := errors.AsType[*rueidis.RedisError](err)
	for _, code := range codes {
		if ok && strings.HasPrefix(reply.Error(), code) {
			return true
		}
	}
	return false
}
