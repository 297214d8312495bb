package spark

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
)

// address is a parsed URL. The client library's parser is not used: it ignores use_ssl, drops a token that has a =, and quotes the URL in errors.
type address struct {
	host, user, agent string
	secure            bool
	headers           metadata.MD
}

var headerName, headerValue = regexp.MustCompile(`^[-0-9a-z_.]+$`), regexp.MustCompile(`^[ -~]*$`)

func parseAddress(raw string) (a address, err error) {
	malformed := fault.Invalid.New("the URL must be like sc://host:15002 or sc://host:15002/;use_ssl=true;token=${secret:NAME}")
	// The parameters are split before they are unescaped, so that a value may hold any character.
	base, parameters, _ := strings.Cut(raw, "/;")
	parsed, err := url.Parse(base)
	if err != nil || parsed.Hostname() == "" || strings.TrimSuffix(base, "/") != "sc://"+parsed.Host {
		return a, malformed
	}
	a = address{host: net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "15002")), user: "sluice", agent: "sluice", headers: metadata.MD{}}
	var ssl string
	for parameter := range strings.FieldsFuncSeq(parameters, func(r rune) bool { return r == ';' }) {
		name, escaped, found := strings.Cut(parameter, "=")
		value, err := url.PathUnescape(escaped)
		if name = strings.ToLower(name); !found || err != nil || !headerName.MatchString(name) {
			return a, malformed
		}
		switch {
		case name == "user_id":
			a.user = value
		case name == "user_agent":
			a.agent = value
		case name == "use_ssl":
			ssl = value
		case name == "session_id":
			return a, fault.Invalid.New("the URL may have no session_id: each read has a session of its own")
		case !headerValue.MatchString(value):
			return a, fault.Invalid.New("the URL's %s must be printable ASCII, with no line break", name)
		case name == "token":
			a.headers.Set("authorization", "Bearer "+value)
		default:
			a.headers.Set(name, value)
		}
	}
	// As with Spark's own clients, a token asks for TLS unless it stays on this machine.
	local := connect.IsLoopback(parsed.Hostname())
	if a.secure, err = strconv.ParseBool(cmp.Or(ssl, strconv.FormatBool(a.headers["authorization"] != nil && !local))); err != nil {
		return a, fault.Invalid.New("the URL's use_ssl must be true or false")
	}
	return a, nil
}

// Link describes the link to the server of a URL.
func Link(raw string) (connect.Link, error) {
	a, err := parseAddress(raw)
	host, _, _ := net.SplitHostPort(a.host) // it was joined from them
	return connect.Link{Hosts: []string{host}, Verified: a.secure, Remedy: "set use_ssl=true in its URL"}, err
}

func (a address) transport() credentials.TransportCredentials {
	if a.secure {
		return credentials.NewTLS(&tls.Config{MinVersion: tls.VersionTLS12})
	}
	return insecure.NewCredentials()
}
