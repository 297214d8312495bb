package doctor

import (
	"context"
	"errors"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/migrations"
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

func (f *Findings) schema(ctx context.Context, db *bun.DB, d Doctor) error {
	version, err := migrations.Version(ctx, db)
	switch latest := migrations.Latest(); {
	case err != nil:
		return err
	case version > latest:
		f.add("schema", Failed, "version %d is newer than this binary's %d: upgrade Sluice", version, latest)
	case version < latest:
		f.add("schema", OK, "version %d; the next command brings it to %d", version, latest)
	default:
		f.add("schema", OK, "version %d", version)
		return errors.Join(f.grants(ctx, db), f.recordTables(ctx, db), f.processes(ctx, db), f.capacity(ctx, db, d), f.calendars(ctx, db),
			f.usersRole(ctx, db, d), f.connections(ctx, db, d), f.features(ctx, db, d))
	}
	return nil
}
