// Package marktest lets a test see what has run, and in what order: each piece of work leaves a mark, which is a row of the
// table mark. Work fails while the table broken names it.
package marktest

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

// Site runs commands on a database that has the tables mark and broken.
type Site struct {
	*testbed.Site
	T *testing.T
}

// NewSite returns a site with servers of its own.
func NewSite(t *testing.T) *Site {
	s := &Site{testbed.NewSite(t), t}
	s.Exec(`create table mark (id serial, what text); create table broken (what text)`)
	return s
}

// Exec runs a statement.
func (s *Site) Exec(query string, args ...any) {
	s.T.Helper()
	testbed.Exec(s.T, s.DB, query, args...)
}

// Texts returns the rows of a query of one column.
func (s *Site) Texts(query string, args ...any) []string {
	s.T.Helper()
	return testbed.Value[[]string](s.T, s.DB, query, args...)
}

// Until waits until a query returns true.
func (s *Site) Until(query string) {
	s.T.Helper()
	testbed.UntilSQL(s.T, s.DB, query)
}

// Marks returns those since it was last asked, in their order.
func (s *Site) Marks() []string {
	s.T.Helper()
	return s.Texts(`with taken as (delete from mark returning *) select what from taken order by id`)
}

// Document is a resource as YAML, given the inside of its spec.
func Document(kind, name, spec string) string {
	return fmt.Sprintf("kind: %s\nname: %s\nspec: {%s}", kind, name, spec)
}

// Script is a script that leaves its name as a mark. more is the rest of its spec.
func Script(name, more string) string {
	return Document("Script", name, fmt.Sprintf(`sql: "insert into mark (what) values ('%s'); select 1 / (1 - count(*)) from broken where what = '%[1]s'", %s`, name, more))
}

// Report is the JSON of a run that scripts rely on, spelled out here so that a renamed key fails.
type Report struct {
	ID, Status, Trigger string
	Counters            map[string]int
	Params              map[string]any
	Problems            []struct{ Error string }
	Groups              []struct {
		Name, Status string
		Members      []struct{ Resource, Status string }
	}
}

// Command runs a command that starts a run. It must exit with that status.
func (s *Site) Command(status int, args ...string) Report {
	s.T.Helper()
	return testbed.JSON[Report](s.T, s.Run(status, append(args, "--json")...))
}

// Inbox is a channel whose notices [Site.Told] returns.
const Inbox = "{kind: Channel, name: inbox, spec: {type: inbox}}"

// Told returns the notices in the inbox, the oldest first.
func (s *Site) Told() []string {
	return s.Texts(`select occasion || ': ' || title from sluice.notice order by create_datetime`)
}

// Upgrade takes out what the migration for retries, backfills and calendars adds, and runs it again.
func (s *Site) Upgrade() {
	s.T.Helper()
	s.Exec(`alter table sluice.run drop started_with; alter table sluice.resource drop pruned_from, drop pruned_to; drop table sluice.imported_day`)
	_, err := s.DB.DB.ExecContext(s.T.Context(), `set local search_path = sluice, public; `+testbed.Migrations(s.T, "*_retry_backfill.sql"))
	require.NoError(s.T, err)
}
