// Package edit adds and changes jobs, companies and their tags by hand.
//
// An edit does not write the main row directly. It is a source row with only the changed values, published at the time of
// the edit, under a URI of its own. So it is explained and retracted like the rows of a file. Each edited value stands until
// a later source gives the column a value other than the one that the edit replaced.
package edit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/migrations"
	"github.com/sluice/sluice/worker/engine"
)

const published = "publish_datetime"

// Service adds and edits records and their tags.
type Service struct {
	DB     *bun.DB
	Engine *engine.Engine
	// Timezone, if set, overrides the installation's zone.
	Timezone zone.Name
}

// Location returns the time zone for dates that an edit gives without one.
func (s *Service) Location(ctx context.Context) (*time.Location, error) {
	return installation.Location(ctx, s.DB, s.Timezone)
}

// Values maps the names of columns to their values, written as in a file. A blank value is NULL.
type Values map[string]string

// Columns lists the columns of a type that an edit may set. The key is made from the first.
func Columns(t *record.Type) []record.Column {
	return slices.DeleteFunc(slices.Clone(t.Columns), func(c record.Column) bool { return c.Name == published || c.Name == t.Freshness })
}

// Current returns a job or a company as an edit would start from it.
func (s *Service) Current(ctx context.Context, actor access.Actor, t *record.Type, id string) (values Values, err error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	if err := migrations.JobTables.Require(ctx, s.DB); err != nil {
		return nil, err
	}
	err = s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) error {
		return tx.Pgx(func(conn *pgx.Conn) (err error) {
			values, err = readExisting(ctx, conn, t, id)
			return err
		})
	})
	return values, err
}

// Add adds a job or a company, and returns its id.
func (s *Service) Add(ctx context.Context, actor access.Actor, t *record.Type, values Values) (id string, err error) {
	err = s.withDraft(ctx, actor, t, func(d *draft) (err error) {
		if err := d.set(values); err != nil {
			return err
		}
		if id, err = d.parse(); err != nil {
			return err
		}
		if existing, err := read(ctx, d.conn, t, id); err != nil || existing != nil {
			return cmp.Or(err, fault.Conflict.New("there is a %s with the id %s already: edit that one", t.Name, id))
		}
		return d.save(ctx)
	})
	return id, err
}

// Change changes some columns of a job or a company.
func (s *Service) Change(ctx context.Context, actor access.Actor, t *record.Type, id string, values Values) error {
	return s.withDraft(ctx, actor, t, func(d *draft) error {
		current, err := readExisting(ctx, d.conn, t, id)
		if err != nil {
			return err
		}
		first := t.Columns[0].Name
		d.values[first] = current[first]
		if len(values) == 0 {
			return fault.Usage.New("nothing was changed: give a column and its new value")
		}
		if err := d.set(values); err != nil {
			return err
		}
		if key, err := d.parse(); err != nil || key != id {
			return cmp.Or(err, fault.Invalid.New("%s makes the id, so it cannot change: add another %s", t.Columns[0].Name, t.Name))
		}
		return d.save(ctx)
	})
}

// Tag replaces the actor's own list of tags for a job or a company. Other contributors' lists stay. The record may lack a main
// row, if some source has tagged it.
func (s *Service) Tag(ctx context.Context, actor access.Actor, t *record.Type, id string, tags []string) error {
	if i := slices.IndexFunc(tags, func(tag string) bool { return strings.Contains(tag, ",") }); i >= 0 {
		return fault.Invalid.New("the tag %q has a comma, which parts the tags of a list", tags[i])
	}
	return s.withDraft(ctx, actor, t.Tags(), func(d *draft) error {
		name, err := tagListKey(ctx, d.conn, t, id)
		if err == nil {
			err = d.set(Values{d.t.Columns[0].Name: name, "tags": strings.Join(tags, ",")})
		}
		if err == nil {
			_, err = d.parse()
		}
		if err != nil {
			return err
		}
		return d.save(ctx)
	})
}

// tagListKey returns the value that names a record in a list of tags: a job's id, or a company's name.
func tagListKey(ctx context.Context, conn *pgx.Conn, t *record.Type, id string) (name string, err error) {
	values, err := readExisting(ctx, conn, t, id)
	if fault.KindOf(err) != fault.NotFound {
		return values[t.Columns[0].Name], err
	}
	query := fmt.Sprintf(`select coalesce(max(%s), '') from %s where %s = $1`, t.Tags().Columns[0].Name, t.Tags().SourceTable(), t.Key)
	if failed := conn.QueryRow(ctx, query, connect.Text(id)).Scan(&name); failed != nil || name != "" {
		return name, failed
	}
	return "", err
}

// Tagged is a job or a company with the tags that all contributors give it.
type Tagged struct {
	ID   string   `json:"id"`
	Tags []string `json:"tags"`
}

// Tags returns the tags of a job or a company, which may lack a main row.
func (s *Service) Tags(ctx context.Context, actor access.Actor, t *record.Type, id string) (*Tagged, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	if err := migrations.JobTables.Require(ctx, s.DB); err != nil {
		return nil, err
	}
	tagged := &Tagged{ID: id, Tags: []string{}}
	err := s.DB.NewRaw(`select tag.name from ? held join tag on tag.id = tag_id where held.? = ? order by seq, tag.name`,
		bun.Ident(t.Tags().Name), bun.Ident(t.Key), connect.Text(id)).Scan(ctx, &tagged.Tags)
	return tagged, err
}

// withDraft runs fn under the merge's lock, so that two edits of one row cannot undo each other, and audits the change.
func (s *Service) withDraft(ctx context.Context, actor access.Actor, t *record.Type, fn func(*draft) error) error {
	if err := actor.Require(access.Operator); err != nil {
		return err
	}
	if err := migrations.JobTables.Require(ctx, s.DB); err != nil {
		return err
	}
	location, err := s.Location(ctx)
	if err != nil {
		return err
	}
	return s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) error {
		d := &draft{t: t, user: actor.Name, zone: location, values: Values{}}
		err := tx.Pgx(func(conn *pgx.Conn) error {
			d.conn = conn
			if err := merge.Lock(ctx, conn, t); err != nil {
				return err
			}
			if err := conn.QueryRow(ctx, `select clock_timestamp()`).Scan(&d.now); err != nil {
				return err
			}
			return fn(d)
		})
		if err != nil || !d.saved {
			return err
		}
		return actor.Audit(ctx, tx, t.Name+".edit", d.record.Key)
	})
}

// read returns the values of a main row, or nil if there is no such row.
func read(ctx context.Context, conn *pgx.Conn, t *record.Type, id string) (Values, error) {
	rows, _ := conn.Query(ctx, t.ExportQuery(`key = $1`), connect.Text(id)) // collecting them reports the error
	found, err := pgx.CollectRows(rows, pgx.CollectableRow.Values)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	values := Values{}
	for _, cell := range record.ExportCells(found[0]) {
		values[t.Columns[cell.Column].Name] = string(cell.Value)
	}
	return values, nil
}

func readExisting(ctx context.Context, conn *pgx.Conn, t *record.Type, id string) (Values, error) {
	values, err := read(ctx, conn, t, id)
	if err == nil && values == nil {
		err = fault.NotFound.New("there is no %s with the id %s", t.Name, id)
	}
	return values, err
}
