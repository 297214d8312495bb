package doctor

import (
	"context"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/secret"
)

// settingLinks warns of each setting that reaches another host without verifying it.
func (f *Findings) settingLinks(d Doctor) {
	f.link(d, "SLUICE_DATABASE_URL", d.DatabaseURL, connect.PostgresLink)
	f.link(d, "SLUICE_REDIS_URL", d.RedisURL, connect.LinkOf)
	if d.UserSQLURL != "" {
		f.link(d, "SLUICE_USER_SQL_URL", d.UserSQLURL, connect.PostgresLink)
	}
}

// resourceLinks does the same for the URLs in resources.
func (f *Findings) resourceLinks(ctx context.Context, db *bun.DB, d Doctor) error {
	var all []struct{ Key, URL string }
	err := db.NewRaw(`
		select distinct key, url from sluice.resource, lateral (
			select spec ->> 'url' where kind in ('Connection', 'Channel', 'Extractor')
			union all select spec ->> 'source' where kind = 'Plan'
			union all select step #>> '{with, url}' from jsonb_path_query(spec::jsonb, 'strict $.**') step
				where kind in ('Audience', 'Destination') and step ->> 'action' = 'http') found (url)
		where delete_datetime is null and url is not null order by key, url`).Scan(ctx, &all)
	for _, found := range all {
		url, err := d.Secrets.ExpandURL(secret.Text(found.URL))
		if err != nil { // it may be set on the workers alone, and the rest of the URL still tells how the link is made
			url = secret.Text(found.URL).With("0")
		}
		scheme, _, _ := strings.Cut(url, "://")
		describe := d.Links[scheme]
		if describe == nil {
			describe = connect.LinkOf
		}
		f.link(d, found.Key, url, describe)
	}
	return err
}

// link warns if a URL's link is not verified. It skips a URL that does not parse, since nothing is sent to one.
func (f *Findings) link(d Doctor, name, url string, describe func(string) (connect.Link, error)) {
	if link, err := describe(url); err == nil && len(link.Unverified()) > 0 {
		hosts := d.Secrets.Redactor()(english.WordSeries(link.Unverified(), "and"))
		f.add("link "+name, Warning, "the link to %s is not verified, so others on the network could read or change it: %s", hosts, link.Remedy)
	}
}
