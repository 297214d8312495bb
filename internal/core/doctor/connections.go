package doctor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/uptrace/bun"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/core/connection"
)

const (
	checkTimeout        = 20 * time.Second
	maxConcurrentChecks = 8
)

// Greeter logs in at a Connection's URL, and returns the server's name and version.
type Greeter func(ctx context.Context, url string) (string, error)

func (f *Findings) connections(ctx context.Context, db *bun.DB, d Doctor) error {
	var all []struct {
		Name string
		Spec connection.Spec `bun:"type:jsonb"`
	}
	err := db.NewRaw(`select name, spec from sluice.resource where kind = ? and delete_datetime is null order by lower(name)`, connection.KindName).Scan(ctx, &all)
	f.addConcurrently(ctx, d, len(all), func(ctx context.Context, i int) Check {
		health, detail := d.greet(ctx, all[i].Spec)
		return Check{"connection " + all[i].Name, health, detail}
	})
	return errors.Join(err, f.resourceLinks(ctx, db, d))
}

// usersRole logs in as the role that runs users' SQL on Sluice's own database, where anything needs it.
func (f *Findings) usersRole(ctx context.Context, db *bun.DB, d Doctor) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	needed, err := db.NewSelect().Table("sluice.resource").Where(`delete_datetime is null and (
		(kind in ('Dataset', 'Script', 'Endpoint') or kind = 'Parameter' and spec ->> 'query' <> '') and coalesce(spec ->> 'connection', '') = ''
		or exists (select from jsonb_path_query(spec::jsonb, 'strict $.**') step
			where kind in ('Audience', 'Destination') and step ->> 'action' = 'sql' and coalesce(step #>> '{with, connection}', '') = ''))`).Exists(ctx)
	if err != nil || !needed && d.UserSQLURL == "" {
		return err
	}
	connections := connection.Service{DB: db, DatabaseURL: d.DatabaseURL, UserSQLURL: d.UserSQLURL}
	defer connections.Close()
	if pool, err := connections.Postgres(ctx, db, ""); err != nil {
		f.add("users' role", Failed, "%s", err)
	} else {
		f.add("users' role", OK, "%s", pool.Config().ConnConfig.User)
	}
	return nil
}

// addConcurrently runs count checks that each wait for another server, and adds their results in order.
func (f *Findings) addConcurrently(ctx context.Context, d Doctor, count int, check func(ctx context.Context, i int) Check) {
	checks := make([]Check, count)
	var all errgroup.Group
	all.SetLimit(maxConcurrentChecks)
	for i := range checks {
		all.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, checkTimeout)
			defer cancel()
			checks[i] = check(ctx, i)
			return nil
		})
	}
	_ = all.Wait() // none fails
	redact := d.Secrets.Redactor()
	for _, c := range checks {
		f.add(c.Name, c.Health, "%s", redact(c.Detail))
	}
}

func (d Doctor) greet(ctx context.Context, spec connection.Spec) (Health, string) {
	url, err := d.Secrets.ExpandURL(spec.URL)
	if err != nil { // it may be set on the workers alone
		return Warning, fmt.Sprint("not checked: ", err)
	}
	greeter := d.Greeters[spec.Driver]
	if greeter == nil {
		return Warning, fmt.Sprintf("not checked: this binary lacks the driver %s", spec.Driver)
	}
	server, err := greeter(ctx, url)
	if err != nil {
		return Failed, err.Error()
	}
	return OK, server
}
