package policy

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

// Bounds on the numbers in a policy.
const (
	// MaxAmount bounds a limit, a burst and a cost.
	MaxAmount = 1_000_000_000_000
	// MaxMembers bounds a distinct or a concurrent limit, which remembers each member.
	MaxMembers = 1_000_000
	// MinDuration and MaxDuration bound every length of time.
	MinDuration = 100 * time.Millisecond
	MaxDuration = 365 * day
)

// Bounds on a file.
const (
	maxFile     = 4 << 20  // bytes
	maxExpanded = 16 << 20 // bytes, with every alias written out
	maxDepth    = 16       // levels of nesting
	maxEmpty    = 1000     // fields and list items with no value
	maxKey      = 1024     // bytes before a colon
	maxName     = 64       // characters in the name of a key, rule, limit or override
	maxErrors   = 200      // mistakes reported
)

// Crawlers lists the search engines that a Crawler condition can name.
var Crawlers = []string{"google", "bing", "apple"}

// Load reads and validates the policy file at path. The error is Errors,
// unless the file could not be read.
func Load(path string) (*Policy, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the policy: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if err != nil {
		return nil, fmt.Errorf("reading the policy: %w", err)
	}
	return Parse(path, data)
}

// Parse reads and validates a policy; name becomes its File. The error is
// Errors. Files and environment variables that the policy names are not looked at.
func Parse(name string, data []byte) (*Policy, error) {
	r := newReport(name)
	p := &Policy{File: name}
	if root := readYAML(r, data); root != nil {
		policyShape.decode(r, root, p)
		if root.kind == mappingNode {
			p.ProxiesPos = r.places[&p.TrustedProxies]
			qualifyChanges(p)
			validate(r, p)
		}
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	return p, nil
}

// Validate applies the checks of Parse to a policy written in Go. The error is
// Errors, whose messages name the rule, key or override in place of a position.
func (p *Policy) Validate() error {
	r := newReport(p.File)
	validate(r, p)
	return r.err()
}

// Resolve returns the path of a file that the policy names, which is relative
// to the policy's own.
func (p *Policy) Resolve(file string) string {
	if filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(filepath.Dir(p.File), file)
}

// qualifyChanges replaces a rule's name with the id of its only limit, which a
// file may leave out.
func qualifyChanges(p *Policy) {
	ids := map[string]string{}
	for i := range p.Rules {
		if r := &p.Rules[i]; len(r.Limits) == 1 {
			ids[r.Name] = r.LimitID(&r.Limits[0])
		}
	}
	for _, o := range p.Overrides {
		for i, change := range o.Limits {
			if id, ok := ids[change.Limit]; ok && !change.Unlimited {
				o.Limits[i].Limit = id
			}
		}
	}
}
