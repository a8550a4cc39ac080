package redis

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/rueidis"
)

// target is what a URL says.
type target struct {
	option  rueidis.ClientOption
	prefix  string
	cluster bool // the URL insists on a Cluster
}

var (
	urlOptions = []string{"prefix", "db", "ca", "cert", "key", "server_name", "sentinel_username", "sentinel_password"}

	errScheme = errors.New("it must start with redis://, rediss://, valkey://, valkeys://, unix://, redis+sentinel:// or redis+cluster://")
	errSyntax = errors.New("it cannot be read; write redis://user:password@host:port, and percent-encode any @ / ? # % or space in the password")
)

// parseURL reads a store URL. Its errors quote nothing but file names, since
// in a malformed URL any part may be a piece of the password.
func parseURL(raw string) (target, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(raw), "://")
	base, topology, _ := strings.Cut(strings.ToLower(scheme), "+")
	unix := base == "unix" && topology == ""
	if !unix && (!slices.Contains([]string{"redis", "rediss", "valkey", "valkeys"}, base) ||
		!slices.Contains([]string{"", "sentinel", "cluster"}, topology)) {
		return target{}, errScheme
	}

	// net/url knows no list of hosts, so it gets the URL without them.
	end := strings.IndexAny(rest+"/", "/?#")
	start := strings.LastIndex(rest[:end], "@") + 1
	hosts := rest[start:end]
	u, err := url.Parse("redis://" + rest[:start] + "host" + rest[end:])
	if err != nil || strings.Contains(rest, "#") || !unix && strings.Contains(rest[end:], "@") {
		return target{}, errSyntax
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return target{}, errSyntax
	}
	for name, values := range query {
		if !slices.Contains(urlOptions, name) || len(values) > 1 {
			return target{}, fmt.Errorf("it has an unknown or repeated option; the options are %s", strings.Join(urlOptions, ", "))
		}
	}

	t := target{prefix: cmp.Or(query.Get("prefix"), "aforo:"), cluster: topology == "cluster"}
	if strings.ContainsAny(t.prefix, "{}") {
		return target{}, errors.New("the prefix must not contain { or }, which would put every key on one shard")
	}
	o := &t.option
	o.Username = u.User.Username()
	o.Password, _ = u.User.Password()
	if o.TLSConfig, err = parseTLS(base == "rediss" || base == "valkeys", query); err != nil {
		return target{}, err
	}

	db, port := strings.Trim(u.Path, "/"), "6379"
	if topology == "sentinel" {
		o.Sentinel = rueidis.SentinelOption{
			Username: query.Get("sentinel_username"), Password: query.Get("sentinel_password"), TLSConfig: o.TLSConfig,
		}
		o.Sentinel.MasterSet, db, _ = strings.Cut(db, "/")
		if port = "26379"; o.Sentinel.MasterSet == "" {
			return target{}, errors.New("it must name the primary, as in redis+sentinel://host1,host2/mymaster")
		}
	}
	if unix {
		if hosts != "" || db == "" {
			return target{}, errors.New("a socket needs its full path, as in unix:///run/redis/redis.sock")
		}
		db, o.InitAddress, o.DialCtxFn, o.ForceSingleClient = "", []string{u.Path}, dialUnix, true
	} else if o.InitAddress, err = parseHosts(hosts, port); err != nil {
		return target{}, err
	}
	if len(o.InitAddress) > 1 && topology == "" {
		return target{}, errors.New("several hosts need redis+cluster:// or redis+sentinel://")
	}
	if o.SelectDB, err = strconv.Atoi(cmp.Or(db, query.Get("db"), "0")); err != nil || o.SelectDB < 0 {
		return target{}, errors.New("the database must be a number, as in redis://host:6379/0")
	}
	return t, nil
}

func parseHosts(list, defaultPort string) ([]string, error) {
	var addrs []string
	for host := range strings.SplitSeq(list, ",") {
		u, err := url.Parse("//" + host)
		if err != nil || u.Hostname() == "" || strings.Contains(u.Hostname(), ":") && host[0] != '[' {
			return nil, errSyntax
		}
		port := cmp.Or(u.Port(), defaultPort)
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return nil, errors.New("a port must be between 1 and 65535")
		}
		addrs = append(addrs, net.JoinHostPort(u.Hostname(), port))
	}
	return addrs, nil
}

func parseTLS(secure bool, query url.Values) (*tls.Config, error) {
	if !secure {
		if slices.ContainsFunc([]string{"ca", "cert", "key", "server_name"}, query.Has) {
			return nil, errors.New("ca, cert, key and server_name are for TLS, which needs rediss://")
		}
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: query.Get("server_name")}
	if query.Has("ca") {
		pem, err := os.ReadFile(query.Get("ca"))
		if err != nil {
			return nil, fmt.Errorf("ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca: %s holds no PEM certificate", query.Get("ca"))
		}
	}
	if query.Has("cert") || query.Has("key") {
		pair, err := tls.LoadX509KeyPair(query.Get("cert"), query.Get("key"))
		if err != nil {
			return nil, fmt.Errorf("cert and key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
