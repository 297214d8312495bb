package connect

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql/driver"
	"errors"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/sluice/sluice/internal/platform/fault"
)

const loginTimeout = 2 * dialTimeout

// mysqlWrongLogin are the server's errors for a wrong user, password or database. A retry could only lock the account.
var mysqlWrongLogin = []uint16{1044, 1045, 1049, 1698}

// ParseMySQL reads a URL such as mysql://user:password@host:3306/database?tls=true. ca=/path/ca.pem implies tls=true. The file is
// not read, so a caller that will not connect need not have it. The config's TLS is nil unless the certificate is verified.
func ParseMySQL(address string) (config *mysql.Config, caFile string, err error) {
	parsed, err := url.Parse(address)
	if err != nil || !isMySQL(parsed) { // err may quote the password
		return nil, "", fault.Invalid.New("the URL is not of the form mysql://user:password@host:3306/database, with any / ? # or %% in the password percent-encoded")
	}
	query, err := url.ParseQuery(parsed.RawQuery)
	if err != nil { // a parameter that is left out could be the one that asks for TLS
		return nil, "", fault.Invalid.New("the URL's parameters do not read: join them with &, and percent-encode any ; or %% in them")
	}
	config = mysql.NewConfig()
	config.Net, config.Addr = "tcp", net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "3306"))
	config.User, config.DBName = parsed.User.Username(), strings.TrimPrefix(parsed.Path, "/")
	config.Passwd, _ = parsed.User.Password()
	config.Timeout, config.Logger = dialTimeout, &mysql.NopLogger{}

	caFile, config.TLSConfig = query.Get("ca"), cmp.Or(query.Get("tls"), "preferred")
	switch {
	case !slices.Contains([]string{"true", "skip-verify", "preferred", "false"}, config.TLSConfig):
		return nil, "", fault.Invalid.New("tls in the URL must be true, skip-verify, preferred or false")
	case query.Has("ca") && caFile == "":
		return nil, "", fault.Invalid.New("ca= in the URL must name a file")
	case caFile != "" && query.Has("tls") && config.TLSConfig != "true":
		return nil, "", fault.Invalid.New("the URL has ca=, but tls=%s checks no certificate: leave tls out", config.TLSConfig)
	case caFile != "" || config.TLSConfig == "true":
		config.TLSConfig, config.TLS = "true", &tls.Config{ServerName: parsed.Hostname(), MinVersion: tls.VersionTLS12}
	}
	query.Del("tls")
	if query.Del("ca"); len(query) > 0 {
		return nil, "", fault.Invalid.New("the URL has the parameter %s, and the only ones are tls and ca", slices.Min(slices.Collect(maps.Keys(query))))
	}
	return config, caFile, nil
}

// isMySQL reports whether u is a MySQL URL. An @ after the host means that a password was cut short, and its parts would show in
// errors.
func isMySQL(u *url.URL) bool {
	return (u.Scheme == "mysql" || u.Scheme == "mariadb") && u.Hostname() != "" && !strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@")
}

// MySQLConnector is the one way to connect to MySQL: pass its result to sql.OpenDB. It trusts the URL's ca= in place of the system's
// certificates. It gives up on a login that is not answered, because the driver's own timeout covers only the dial.
func MySQLConnector(address string, options ...mysql.Option) (driver.Connector, error) {
	config, caFile, err := ParseMySQL(address)
	if err == nil && caFile != "" {
		config.TLS.RootCAs, err = ReadCA(caFile, "the URL")
	}
	if err != nil {
		return nil, err
	}
	if err := config.Apply(options...); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	return boundedConnector{connector}, err
}

type boundedConnector struct{ driver.Connector }

func (c boundedConnector) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	return c.Connector.Connect(ctx)
}

// UnreachableMySQL returns the error for a failed login, with its cause and remedy.
func UnreachableMySQL(err error) error {
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		if slices.Contains(mysqlWrongLogin, refusal.Number) {
			return fault.Private(fault.Invalid.New("the server refused the connection: check the URL's user, password and database: %w", refusal))
		}
		return fault.Unavailable.New("the server refused the connection: %w", refusal)
	}
	if IsUnknownCA(err) {
		return fault.Unavailable.New("cannot trust the server (%w): for a private CA, add ca=/path/ca.pem to the query of the URL", err)
	}
	return fault.Unavailable.New("cannot reach the server: %w", err)
}
