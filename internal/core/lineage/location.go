package lineage

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/connect"
)

// location is where a Connection leads, as far as its URL says. It is derived from secrets, and is never shown.
type location struct {
	driver connection.Driver
	// server is the same for Connections that reach the same tables. It is "" if the URL is not known.
	server string
	// user is what "$user" stands for in a search path.
	user string
	// searchPath has the schemas in which a name without one is looked for. On MySQL it is the URL's database.
	searchPath []string
}

// locations returns that of each Connection by its name in lower case, and that of Sluice's own database under "".
func (s *Service) locations(ctx context.Context, traces []resource.Traced) (map[string]location, error) {
	own := locate(connection.Postgres, s.Connections.DatabaseURL)
	own.searchPath = nil
	if err := s.DB.NewRaw(`select unnest(current_schemas(false))::text`).Scan(ctx, &own.searchPath); err != nil {
		return nil, err
	}
	all := map[string]location{"": own}
	for _, t := range traces {
		if t.Kind != connection.KindName {
			continue
		}
		var spec connection.Spec
		if err := json.Unmarshal(t.Spec, &spec); err != nil {
			return nil, fmt.Errorf("read the spec of %s: %w", t.Ref(), err)
		}
		all[strings.ToLower(t.Name)] = s.locationOf(spec)
	}
	return all, nil
}

// locationOf returns where a Connection leads. A secret that this process lacks is ignored if the location does not depend on it, as
// with a password.
func (s *Service) locationOf(spec connection.Spec) location {
	if address, err := s.Connections.Secrets.ExpandURL(spec.URL); err == nil {
		return locate(spec.Driver, address)
	}
	one, other := locate(spec.Driver, spec.URL.With("1")), locate(spec.Driver, spec.URL.With("2"))
	if !slices.Equal(one.searchPath, other.searchPath) {
		return locate(spec.Driver, "")
	}
	if one.server != other.server {
		one.server = ""
	}
	return one
}

var searchPathOption = regexp.MustCompile(`search_path=((?:\\.|\S)+)`)

// locate parses a driver's URL. It returns the driver's defaults for a URL that it cannot read.
func locate(driver connection.Driver, address string) location {
	l := location{driver: driver}
	switch driver {
	case connection.Postgres:
		l.searchPath = []string{userSchema, "public"}
		config, err := pgconn.ParseConfig(address)
		if err != nil || address == "" { // pgx would fill an empty one from the environment
			break
		}
		l.server, l.user = fmt.Sprintln(driver, config.Host, config.Port, cmp.Or(config.Database, config.User)), config.User
		path := config.RuntimeParams["search_path"]
		if option := searchPathOption.FindStringSubmatch(config.RuntimeParams["options"]); option != nil {
			path = cmp.Or(path, option[1])
		}
		if path != "" {
			l.searchPath = strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune(`, "\`, r) })
		}
	case connection.MySQL:
		if config, _, err := connect.ParseMySQL(address); err == nil {
			l.server, l.searchPath = fmt.Sprintln(driver, config.Addr), []string{config.DBName}
		}
	case connection.Spark:
		l.searchPath = []string{"default"}
		if u, err := url.Parse(address); err == nil && u.Host != "" {
			l.server = fmt.Sprintln(driver, u.Hostname(), cmp.Or(u.Port(), "15002"))
		}
	case connection.OpenSearch:
		if u, err := url.Parse(address); err == nil && u.Host != "" {
			l.server = fmt.Sprintln(driver, u.Host, strings.Trim(u.Path, "/"))
		}
	case connection.Neo4j: // Each Connection has a graph of its own, also in a shared database.
	}
	return l
}
