package server

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/policy"
)

// Default addresses.
const (
	DefaultListen = ":8080"
	DefaultAdmin  = "127.0.0.1:9280"
)

// Config holds the flags of aforo serve, whose names its errors use.
type Config struct {
	// PolicyFile is loaded and watched.
	PolicyFile string
	// PolicyOptional puts a loose limit in force until PolicyFile exists.
	PolicyOptional bool
	// Policy is used if PolicyFile is "".
	Policy *policy.Policy

	// Upstream turns on the gateway, at Listen.
	Upstream, Listen string
	TLSCert, TLSKey  string
	Admin            string

	// Decide and Envoy turn on the doors that other programs ask, by DecideToken.
	Decide, Envoy, DecideToken string

	// Store is a Redis URL; "" and "memory" keep counters in the process.
	Store        string
	StoreTimeout time.Duration
	Instances    int
	MaxKeys      int
	// State is the folder for what outlives the process; "" keeps nothing.
	State string

	// AdminToken guards the console; if it is "", one is kept in State.
	AdminToken string
	// AccessLog, if set, is the file that every request is written to.
	AccessLog string

	// Observe, if set, is told of every decision, as in [aforo.Options].
	Observe func(context.Context, *aforo.Event)
	Log     *slog.Logger
}

// DefaultState returns the state folder of the service that has this policy
// file and listening address. A restart finds it again, and other services on
// the machine get others.
func DefaultState(policyFile, listen string) (string, error) {
	base := os.Getenv("XDG_STATE_HOME")
	if base == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		base = filepath.Join(home, ".local", "state")
	}
	file, err := filepath.Abs(policyFile)
	if err != nil {
		return "", err
	}
	id := sha256.Sum256([]byte(file + "\x00" + listen))
	return filepath.Join(base, "aforo", fmt.Sprintf("%x", id[:6])), nil
}
