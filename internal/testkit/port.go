package testkit

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// FreePort returns a loopback TCP port on which nothing listens, and which stays
// the test's until it ends. It lies below those that the system hands out, and
// its UDP twin is held to keep other tests off it, in any process.
func FreePort(t testing.TB) string {
	t.Helper()
	const first, end = 10000, 32768
	for range 100 {
		port := strconv.Itoa(first + rand.IntN(end-first))
		claim, err := net.ListenPacket("udp", "127.0.0.1:"+port)
		if err != nil {
			continue
		}
		t.Cleanup(func() { claim.Close() })
		if l, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			l.Close()
			return port
		}
	}
	t.Fatal("found no free port")
	return ""
}
