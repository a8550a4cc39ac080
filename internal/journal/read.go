package journal

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aforo-go/aforo/policy"
)

// Read reviews the last span of the journal on a shelf. The policy may be nil,
// at the cost of the findings that need to know what a limit is for.
func Read(ctx context.Context, shelf Shelf, span time.Duration, p *policy.Policy) (*Review, error) {
	return read(ctx, shelf, nil, span, p)
}

// Read is the function [Read] with this instance's latest requests. If the
// shelf fails, the review has those alone, and a note that says so.
func (j *Journal) Read(ctx context.Context, span time.Duration, p *policy.Policy) (*Review, error) {
	j.pack(true)
	unsaved := j.unsaved.all()
	if j.options.Shelf == nil {
		return read(ctx, newMemory(), unsaved, span, p)
	}
	review, cause := read(ctx, j.options.Shelf, unsaved, span, p)
	if cause == nil {
		return review, nil
	}
	review, err := read(ctx, newMemory(), unsaved, span, p)
	if err == nil {
		review.Notes = slices.Insert(review.Notes, 0, fmt.Sprintf("The saved journal cannot be read (%v). This is only what waits in this instance's memory.", cause))
	}
	return review, err
}

func read(ctx context.Context, shelf Shelf, unsaved map[string][]byte, span time.Duration, p *policy.Policy) (*Review, error) {
	r := newReviewer(min(span, MaxAge), p)
	sizes, err := shelf.list(ctx, r.since)
	if err != nil {
		return nil, err
	}
	for name := range unsaved {
		sizes[name] = 0
	}
	// The fleet's segments of one period are read together, to merge them by time.
	periods := map[time.Time][]string{}
	for name := range sizes {
		if at := segmentStart(name); at.Add(segmentLength).After(r.since) {
			periods[at] = append(periods[at], name)
		}
	}
	for _, at := range slices.SortedFunc(maps.Keys(periods), time.Time.Compare) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		found, err := shelf.get(ctx, periods[at])
		if err != nil {
			return nil, err
		}
		var minutes []minute
		for i, name := range periods[at] {
			if data := unsaved[name]; data != nil {
				found[i] = data
			}
			if found[i] == nil {
				continue
			}
			whole, err := decode(found[i])
			if minutes = append(minutes, whole...); err != nil {
				r.unread[err.Error()]++
			}
		}
		r.add(minutes)
	}
	return r.finish(), nil
}
