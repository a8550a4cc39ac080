package aforogrpc

import (
	"math"
	"net/http"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/aforo-go/aforo"
)

var verdictCodes = map[aforo.Verdict]codes.Code{
	aforo.Refused:      codes.ResourceExhausted,
	aforo.Challenged:   codes.ResourceExhausted,
	aforo.Caught:       codes.PermissionDenied,
	aforo.Invalid:      codes.InvalidArgument,
	aforo.Unauthorized: codes.Unauthenticated,
	aforo.Unavailable:  codes.Unavailable,
}

// refusal returns the error for a call that was not allowed.
func refusal(d aforo.Decision) error {
	s := status.New(verdictCodes[d.Verdict], d.Message())
	if d.RetryAfter > 0 {
		if detailed, err := s.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(d.RetryAfter)}); err == nil {
			s = detailed
		}
	}
	return s.Err()
}

// trailer returns what the client may know of a decision.
func trailer(d aforo.Decision) metadata.MD {
	h := http.Header{}
	d.SetHeaders(h)
	md := make(metadata.MD, len(h)+1)
	for name, values := range h {
		md.Set(name, values...)
	}
	if !d.Allowed {
		md.Set("grpc-retry-pushback-ms", pushback(d.RetryAfter))
	}
	return md
}

// pushback rounds a wait up to milliseconds. If waiting does not help, or the wait
// does not fit the trailer's 32 bits, it is negative, which forbids a retry.
func pushback(wait time.Duration) string {
	ms := (wait + time.Millisecond - 1).Milliseconds()
	if ms <= 0 || ms > math.MaxInt32 {
		ms = -1
	}
	return strconv.FormatInt(ms, 10)
}
