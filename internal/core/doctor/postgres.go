package doctor

import (
	"context"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/platform/connect"
)

func (f *Findings) postgres(ctx context.Context, d Doctor) error {
	db := connect.NewPool()
	if err := db.Open(ctx, d.DatabaseURL, connect.PoolOptions{IdleTransactionTimeout: time.Minute}); err != nil {
		return err
	}
	defer db.Close()
	var server struct {
		Version, Encoding string
		Major             int
		Durable           bool
	}
	err := db.NewRaw(`
		select split_part(current_setting('server_version'), ' ', 1) as version, current_setting('server_encoding') as encoding,
			current_setting('server_version_num')::int / 10000 as major,
			current_setting('fsync') = 'on' and current_setting('synchronous_commit') <> 'off' as durable`).Scan(ctx, &server)
	switch {
	case err != nil:
		return err
	case server.Major < connect.OldestPostgres:
		f.add("postgresql", Failed, "version %s is too old: Sluice needs %d or later", server.Version, connect.OldestPostgres)
	case server.Encoding != "UTF8":
		f.add("postgresql", Failed, "the database's encoding is %s: create one with the encoding UTF8", server.Encoding)
	case !server.Durable:
		f.add("postgresql", Warning, "fsync or synchronous_commit is off, so a crash can lose tasks: turn both on")
	default:
		f.add("postgresql", OK, "version %s", server.Version)
	}
	return f.schema(ctx, db.DB, d)
}

const (
	// userSQLConnections is the size of a pool for users' SQL. A worker has one, and so have a server's endpoints.
	userSQLConnections = 8
	// Each pool has one more connection, which watches for a failover.
	workerMonitors, serverMonitors = 2, 1
	// commandConnections leaves room for a few commands.
	commandConnections = 12
)

// capacity warns if Sluice's processes could together open more connections than PostgreSQL has left for them. It counts one
// server and the live workers, and takes them to have this process's settings.
func (f *Findings) capacity(ctx context.Context, db *bun.DB, d Doctor) error {
	var server struct {
		Setting                  string
		Allowed, Others, Workers int
	}
	// The sessions of other roles hide their backend_type, but only those of clients have both a user and a database.
	err := db.NewRaw(`
		with others as (
			select datname, usename from pg_stat_activity
			where usename is not null and datname is not null and not starts_with(application_name, 'sluice')
				and application_name <> current_setting('application_name')
		), limits (setting, allowed, others) as (
			select 'max_connections', current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
				- coalesce(current_setting('reserved_connections', true)::int, 0), (select count(*) from others)
			union all select 'the database''s CONNECTION LIMIT', datconnlimit, (select count(*) from others where datname = current_database())
			from pg_database where datname = current_database() and datconnlimit >= 0
			union all select 'the role''s CONNECTION LIMIT', rolconnlimit, (select count(*) from others where usename = session_user)
			from pg_roles where rolname = session_user and rolconnlimit >= 0)
		select *, (select greatest(count(*), 1) from sluice.process where role = 'worker' and lease_datetime > now()) as workers
		from limits order by allowed - others limit 1`).Scan(ctx, &server)
	if err != nil {
		return err
	}
	callers := connect.ShareSizes(d.PoolSize)[connect.Callers]
	worker := d.PoolSize - callers + max(d.Concurrency, userSQLConnections) + workerMonitors
	needed := server.Workers*worker + callers + userSQLConnections + serverMonitors + dataset.MaxPreviews + commandConnections
	const found = "a server, %s with %d connections each, and a few commands may use %d; %s allows %d, of which other clients have %d"
	details := []any{english.Plural(server.Workers, "worker", ""), worker, needed, server.Setting, server.Allowed, server.Others}
	if needed > server.Allowed-server.Others {
		f.add("pools", Warning, found+": raise that limit, or lower SLUICE_DATABASE_CONNECTIONS or the number of workers", details...)
	} else {
		f.add("pools", OK, found, details...)
	}
	return nil
}
