package keys

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/MicahParks/jwkset"
)

const (
	refreshEvery = 10 * time.Minute // so that a withdrawn key stops working
	fetchGap     = 10 * time.Second // the least time between fetches that requests cause
	fetchTimeout = 10 * time.Second
	fetchWait    = time.Second // how long after a fetch starts a request still waits for it
	maxKeySet    = 1 << 20
)

// followed holds the key sets in use, by URL. The readers before and after a
// reload share theirs, so that it loses no key and cuts short no request's wait.
var followed = struct {
	sync.Mutex
	byURL map[string]*remoteKeys
}{byURL: map[string]*remoteKeys{}}

// remoteKeys is a key set at a URL. The last good one stays in use while the URL fails.
type remoteKeys struct {
	url    string
	client *http.Client
	ctx    context.Context
	cancel context.CancelFunc
	users  int // guarded by followed

	set       atomic.Pointer[keySet]
	refreshed atomic.Int64 // Unix seconds by the requests' clock; 0 before the first

	mu       sync.Mutex
	asked    time.Time       // when a request last caused a fetch
	done     chan struct{}   // closed when the latest fetch has ended
	patience context.Context // ends then too, or after fetchWait
}

// follow returns the key set at url, and has it fetched anew. Call release once.
func follow(url string) *remoteKeys {
	followed.Lock()
	defer followed.Unlock()
	r := followed.byURL[url]
	if r == nil {
		r = newRemoteKeys(url)
		followed.byURL[url] = r
	}
	r.users++
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.idleLocked() {
		r.startLocked()
	}
	return r
}

func newRemoteKeys(url string) *remoteKeys {
	r := &remoteKeys{url: url, client: &http.Client{
		Timeout:   fetchTimeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
	}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.set.Store(new(keySet))
	return r
}

// current returns the keys at hand, and has them refreshed if they are old.
func (r *remoteKeys) current(now time.Time) *keySet {
	last := r.refreshed.Load()
	if now.Sub(time.Unix(last, 0)).Abs() > refreshEvery && r.refreshed.CompareAndSwap(last, now.Unix()) && last != 0 {
		r.ask(now)
	}
	return r.set.Load()
}

// await returns the keys after a short wait for new ones, if a fetch is due or under way.
func (r *remoteKeys) await(now time.Time) *keySet {
	<-r.ask(now)
	return r.set.Load()
}

func (r *remoteKeys) ask(now time.Time) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.idleLocked() && now.Sub(r.asked).Abs() >= fetchGap && r.ctx.Err() == nil {
		r.asked = now
		r.startLocked()
	}
	return r.patience.Done()
}

func (r *remoteKeys) idleLocked() bool {
	select {
	case <-r.done:
		return true
	default:
		return r.done == nil
	}
}

func (r *remoteKeys) startLocked() {
	done := make(chan struct{})
	patience, release := context.WithTimeout(r.ctx, fetchWait)
	r.done, r.patience = done, patience
	go func() {
		defer release()
		defer close(done)
		if set, err := r.fetch(); err == nil {
			r.set.Store(set)
		} else if r.ctx.Err() == nil {
			slog.Warn("cannot fetch jwt.jwks; tokens signed with keys not yet seen count as missing", "error", err)
		}
	}()
}

func (r *remoteKeys) fetch() (*keySet, error) {
	req, err := http.NewRequestWithContext(r.ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return nil, err
	}
	resp, err := r.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the answer's status is %d", resp.StatusCode)
	}
	var listed jwkset.JWKSMarshal
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxKeySet)).Decode(&listed); err != nil {
		return nil, fmt.Errorf("the answer is not a key set: %w", err)
	}
	set := new(keySet)
	for _, m := range listed.Keys {
		// A published symmetric key would let anyone sign.
		if m.KTY == jwkset.KtyOct || m.USE == jwkset.UseEnc {
			continue
		}
		public := jwkset.JWKMarshal{KTY: m.KTY, CRV: m.CRV, X: m.X, Y: m.Y, N: m.N, E: m.E}
		if k, err := jwkset.NewJWKFromMarshal(public, jwkset.JWKMarshalOptions{}, jwkset.JWKValidateOptions{SkipAll: true}); err == nil {
			set.keys = append(set.keys, signingKey{id: m.KID, alg: string(m.ALG), key: k.Key()})
		}
	}
	if len(set.keys) == 0 {
		return nil, errors.New("the answer has no public signing key")
	}
	return set, nil
}

// release ends the fetching if nobody else follows the key set.
func (r *remoteKeys) release() {
	followed.Lock()
	r.users--
	last := r.users == 0
	if last {
		delete(followed.byURL, r.url)
	}
	followed.Unlock()
	if !last {
		return
	}
	r.cancel()
	r.mu.Lock()
	done := r.done
	r.mu.Unlock()
	<-done
}
