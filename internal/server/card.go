package server

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/aforo-go/aforo/internal/store/shared"
)

const (
	cardFile    = "service.json"
	cardVersion = 1
	tokenFile   = "admin-token"
)

// Card is what a service leaves in its state folder, for the commands that
// follow it on the same machine. It holds no secret.
type Card struct {
	Version int       `json:"version"`
	Started time.Time `json:"started"`
	// Policy is an absolute path, and Admin a URL that [Reachable] has spelt.
	Policy string `json:"policy"`
	Admin  string `json:"admin"`
	// Store is the address of a shared store.
	Store string `json:"store,omitempty"`

	Dir string `json:"-"`
}

func (s *Server) leaveCard() error {
	card := Card{Version: cardVersion, Started: time.Now().UTC(), Admin: Reachable(s.URL(Admin))}
	if remote, ok := s.store.(*shared.Store); ok {
		card.Store = remote.Address()
	}
	var err error
	if card.Policy, err = filepath.Abs(s.config.PolicyFile); err != nil {
		return err
	}
	text, err := json.Marshal(card)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.config.State, 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(s.config.State, cardFile), append(text, '\n'), 0o600)
}

// ReadCard returns the card in a state folder.
func ReadCard(dir string) (Card, error) {
	card := Card{Dir: dir}
	text, err := os.ReadFile(filepath.Join(dir, cardFile))
	if errors.Is(err, fs.ErrNotExist) {
		return card, fmt.Errorf("%s is not the state folder of an aforo serve", dir)
	} else if err != nil {
		return card, err
	}
	if json.Unmarshal(text, &card) != nil || card.Version != cardVersion {
		return card, fmt.Errorf("%s is damaged, or from another version of aforo; restart the service", filepath.Join(dir, cardFile))
	}
	return card, nil
}

// Cards returns those in the default state folders, the last started first.
func Cards() (cards []Card) {
	sample, err := DefaultState("", "")
	if err != nil {
		return nil
	}
	base := filepath.Dir(sample)
	folders, _ := os.ReadDir(base) // there may be none yet
	for _, folder := range folders {
		if card, err := ReadCard(filepath.Join(base, folder.Name())); err == nil {
			cards = append(cards, card)
		}
	}
	slices.SortFunc(cards, func(a, b Card) int { return b.Started.Compare(a.Started) })
	return cards
}

// Reachable returns the URL by which this machine reaches an address or a URL.
func Reachable(address string) string {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(strings.TrimSuffix(address, "/"))
	if err != nil {
		return address
	}
	if host := u.Hostname(); u.Port() != "" && (host == "" || host == "localhost" || net.ParseIP(host).IsUnspecified()) {
		u.Host = net.JoinHostPort("127.0.0.1", u.Port())
	}
	return u.String()
}

func tokenPath(dir string) string { return filepath.Join(dir, tokenFile) }

// Token returns the admin token that the service generated, or "" if it was given one.
func (c Card) Token() (string, error) {
	text, err := os.ReadFile(tokenPath(c.Dir))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(text)), err
}

// keepToken returns the folder's token, and makes one the first time. Instances
// of a fleet may share a folder, and start together.
func keepToken(dir string) (string, error) {
	lock := flock.New(tokenPath(dir) + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if token, err := (Card{Dir: dir}).Token(); err != nil || len(token) >= minToken {
		return token, err
	}
	token := rand.Text()
	if err := renameio.WriteFile(tokenPath(dir), []byte(token+"\n"), 0o600, renameio.WithStaticPermissions(0o600)); err != nil {
		return "", err
	}
	return token, nil
}
