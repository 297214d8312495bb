package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/uptrace/bun"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/connection"
)

const (
	greetTimeout  = 20 * time.Second
	greetedAtOnce = 8
)

// Greeter logs in at a Connection's URL, and returns the server's name and version.
type Greeter func(ctx context.Context, url string) (string, error)

func (f *Findings) connections(ctx context.Context, db *bun.DB, d Doctor) error {
	var all []struct {
		Name string
		Spec connection.Spec `bun:"type:jsonb"`
	}
	err := db.NewRaw(`select name, spec from resource where kind = ? and delete_datetime is null order by lower(name)`, connection.KindName).Scan(ctx, &all)
	checks := make([]Check, len(all))
	var greetings errgroup.Group
	greetings.SetLimit(greetedAtOnce)
	for i, c := range all {
		greetings.Go(func() error {
			checks[i].Health, checks[i].Detail = d.greet(ctx, c.Spec)
			return nil
		})
	}
	_ = greetings.Wait() // none fails
	redact := d.Secrets.Redactor()
	for i, check := range checks {
		f.add("connection "+all[i].Name, check.Health, "%s", redact(check.Detail))
	}
	return err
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
	ctx, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	server, err := greeter(ctx, url)
	if err != nil {
		return Failed, err.Error()
	}
	return OK, server
}
