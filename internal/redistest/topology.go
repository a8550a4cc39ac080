package redistest

import (
	"strconv"
	"strings"
	"testing"

	"github.com/aforo-go/aforo/internal/testkit"
)

// Sentinel is a primary and a replica, watched by one sentinel. About a second
// after the primary is killed or frozen, the replica takes its place.
type Sentinel struct {
	URL                        string
	Primary, Replica, Sentinel *Server
}

// StartSentinel returns once a failover is possible. The primary is named "main".
func StartSentinel(t testing.TB) *Sentinel {
	t.Helper()
	primary := Start(t, "--repl-diskless-sync-delay", "0")
	replica := Start(t, "--replicaof", "127.0.0.1", primary.Port)
	replica.Await("master_link_status:up", "INFO", "replication")
	config := "sentinel monitor main 127.0.0.1 " + primary.Port + " 1\n" +
		"sentinel down-after-milliseconds main 1000\nsentinel failover-timeout main 3000\n"
	sentinel := start(t, "redis-server", config, []string{"--sentinel"})
	sentinel.Await("master-link-status\nok", "SENTINEL", "REPLICAS", "main")
	return &Sentinel{"redis+sentinel://" + sentinel.Addr + "/main", primary, replica, sentinel}
}

// Cluster is three shards without replicas, each with a third of the slots.
type Cluster struct {
	URL    string
	Shards []*Server
}

// StartCluster returns once every shard serves. Each gets the arguments.
func StartCluster(t testing.TB, args ...string) *Cluster {
	t.Helper()
	const shards, slots = 3, 16384
	c := new(Cluster)
	var addrs []string
	for i := range shards {
		bus := testkit.FreePort(t)
		s := Start(t, append([]string{"--cluster-enabled", "yes", "--cluster-port", bus}, args...)...)
		s.Do("CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i+1))
		s.Do("CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(i*slots/shards), strconv.Itoa((i+1)*slots/shards-1))
		for _, earlier := range c.Shards {
			earlier.Do("CLUSTER", "MEET", "127.0.0.1", s.Port, bus)
		}
		c.Shards, addrs = append(c.Shards, s), append(addrs, s.Addr)
	}
	for _, s := range c.Shards {
		s.Await("cluster_state:ok", "CLUSTER", "INFO")
	}
	c.URL = "redis+cluster://" + strings.Join(addrs, ",")
	return c
}

// MoveSlot migrates a slot key by key, as resharding does. It calls between
// before each key moves and after the last.
func (c *Cluster) MoveSlot(slot string, from, to *Server, between func()) {
	from.t.Helper()
	target := to.Do("CLUSTER", "MYID")
	to.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", from.Do("CLUSTER", "MYID"))
	from.Do("CLUSTER", "SETSLOT", slot, "MIGRATING", target)
	for {
		between()
		key := from.Do("CLUSTER", "GETKEYSINSLOT", slot, "1")
		if key == "" {
			break
		}
		from.Do("MIGRATE", "127.0.0.1", to.Port, key, "0", "5000")
	}
	to.Do("CLUSTER", "SETSLOT", slot, "NODE", target)
	for _, s := range c.Shards {
		s.Do("CLUSTER", "SETSLOT", slot, "NODE", target)
	}
}
