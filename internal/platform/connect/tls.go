package connect

import (
	"crypto/x509"
	"errors"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/platform/fault"
)

// Link describes how the servers of a URL are reached, and whether TLS verifies them.
type Link struct {
	Hosts []string
	// Verified says that the link always has TLS, and checks who signed the server's certificate.
	Verified bool
	// Remedy says how a link that is not verified can be made so.
	Remedy string
}

// Unverified returns the hosts, other than this machine, that the link reaches without verifying them.
func (l Link) Unverified() []string {
	if l.Verified {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(l.Hosts), func(host string) bool {
		return host == "" || strings.HasPrefix(host, "/") || IsLoopback(host) // a path is a socket's
	})
}

// LinkOf describes the link of a URL of PostgreSQL, MySQL, Redis, Neo4j or HTTP, without connecting.
// The link of any other scheme has no hosts.
func LinkOf(address string) (Link, error) {
	scheme, rest, _ := strings.Cut(address, "://")
	switch scheme = strings.ToLower(scheme); scheme {
	case "postgres", "postgresql":
		return PostgresLink(address)
	case "mysql", "mariadb":
		config, _, err := ParseMySQL(address)
		if err != nil {
			return Link{}, err
		}
		return Link{hostsOf(rest), config.TLS != nil, "set tls=true in its URL, or ca=/path/ca.pem for a private CA"}, nil
	case "redis", "redis-sentinel":
		return Link{hostsOf(rest), false, "begin its URL with " + strings.Replace(scheme, "redis", "rediss", 1) + "://"}, nil
	case "rediss", "rediss-sentinel":
		_, skipVerify := cutParameter(address, "skip_verify")
		skips, _ := strconv.ParseBool(skipVerify) // go-redis refuses a value that does not parse
		return Link{hostsOf(rest), !skips, "replace skip_verify in its URL with ca=/path/ca.pem"}, nil
	case "neo4j", "bolt", "neo4j+ssc", "bolt+ssc":
		return Link{hostsOf(rest), false, "begin its URL with " + strings.TrimSuffix(scheme, "+ssc") + "+s://"}, nil
	case "http":
		return Link{hostsOf(rest), false, "begin its URL with https://"}, nil
	}
	return Link{}, nil
}

// PostgresLink describes the link of a URL or of keywords, with what the PG variables of the environment add to them.
func PostgresLink(address string) (Link, error) {
	config, err := pgconn.ParseConfig(address)
	if err != nil {
		return Link{}, err
	}
	link := Link{Verified: true, Remedy: "set sslmode=verify-full in its URL, with sslrootcert=/path/ca.pem for a private CA"}
	for _, attempt := range append([]*pgconn.FallbackConfig{{Host: config.Host, TLSConfig: config.TLSConfig}}, config.Fallbacks...) {
		// For sslmode=verify-ca, pgx turns the usual check off and makes its own.
		if c := attempt.TLSConfig; c == nil || c.InsecureSkipVerify && c.VerifyPeerCertificate == nil {
			link.Verified, link.Hosts = false, slices.Compact(append(link.Hosts, attempt.Host))
		}
	}
	return link, nil
}

// hostsOf returns the hosts of a URL that has lost its scheme. Sentinel's URLs have several, which url.Parse refuses.
func hostsOf(rest string) (hosts []string) {
	authority := rest[:strings.IndexAny(rest+"/", "/?#")]
	for host := range strings.SplitSeq(authority[strings.LastIndex(authority, "@")+1:], ",") {
		hosts = append(hosts, (&url.URL{Host: host}).Hostname())
	}
	return hosts
}

// ReadCA reads the certificates that a URL's ca= names. what names that URL in errors.
func ReadCA(file, what string) (*x509.CertPool, error) {
	certificates, err := os.ReadFile(file)
	if err != nil {
		return nil, fault.Invalid.New("cannot read the ca= of %s: %w", what, err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(certificates) {
		return nil, fault.Invalid.New("%s, the ca= of %s, holds no certificate in PEM", file, what)
	}
	return pool, nil
}

// IsUnknownCA reports whether err is that of a certificate whose authority is not trusted.
func IsUnknownCA(err error) bool {
	_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
	return untrusted
}

// IsLoopback reports whether a host's name or address is this machine's own, so that a link to it needs no TLS.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
