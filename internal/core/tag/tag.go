// Package tag stores and lists the tags that audiences give, and has the kind Tag.
//
// Each audience owns the tags that it gave, and can remove only those. The tags are in member_tag, unless a built-in
// dataset has a store of its own.
package tag

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/migrations"
)

// KindName is the name of the kind Tag.
const KindName = "Tag"

const maxLength = 100

// Spec is the spec of a Tag, which describes the tag of its name. A tag needs none to be used.
type Spec struct {
	// Placements say where business systems show it.
	Placements []string `json:"placements,omitempty"`
}

// Kind is the kind Tag.
func Kind() resource.AnyKind {
	return resource.Kind[Spec]{
		Name: KindName, Writer: access.Operator,
		Check: func(spec *Spec, c *resource.Checker) {
			for i, placement := range spec.Placements {
				if strings.TrimSpace(placement) == "" {
					c.Problem(fmt.Sprintf("placements[%d]", i), "it is blank")
				}
			}
		},
	}
}

// CheckName refuses what could not be an item of an archive's list of tags.
func CheckName(name string) error {
	if name == "" || name != strings.TrimSpace(name) || strings.ContainsAny(name, ",\x00") || utf8.RuneCountInString(name) > maxLength {
		return errors.New("a tag has 1 to 100 characters, no comma, and no space at either end")
	}
	return nil
}

// Giver adds and removes the tags of one audience, on its dataset.
type Giver struct {
	audience, dataset string
	store             dataset.TagStore // nil for member_tag
	tables            migrations.Group
}

// GiverOf returns an audience's Giver.
func GiverOf(ctx context.Context, db bun.IDB, datasets *dataset.Service, audience, onDataset string) (Giver, error) {
	builtin, err := datasets.Builtin(ctx, db, onDataset)
	return Giver{audience, onDataset, builtin.OwnTags(), builtin.TagTables()}, err
}

// Give adds a tag to members.
func (g Giver) Give(ctx context.Context, conn *pgx.Conn, tag string, keys []string) error {
	if err := g.tables.RequireOn(ctx, conn); err != nil {
		return err
	}
	if g.store != nil {
		return g.store.Give(ctx, conn, g.audience, tag, keys)
	}
	_, err := conn.Exec(ctx, `
		insert into member_tag (dataset, audience, tag, key) select $1, $2, $3, unnest($4::text[]) on conflict do nothing`,
		g.dataset, g.audience, tag, keys)
	return err
}

// Take removes a tag from members. The same tag from another audience stays.
func (g Giver) Take(ctx context.Context, conn *pgx.Conn, tag string, keys []string) error {
	if err := g.tables.RequireOn(ctx, conn); err != nil {
		return err
	}
	if g.store != nil {
		return g.store.Take(ctx, conn, g.audience, tag, keys)
	}
	_, err := conn.Exec(ctx, `delete from member_tag where (dataset, audience, tag) = ($1, $2, $3) and key = any ($4::text[])`,
		g.dataset, g.audience, tag, keys)
	return err
}

// TakeAll removes every tag that this giver gave.
func (g Giver) TakeAll(ctx context.Context, conn *pgx.Conn) error {
	if err := g.tables.RequireOn(ctx, conn); errors.Is(err, migrations.ErrNotPlaced) {
		return nil // it cannot have given any
	} else if err != nil {
		return err
	}
	if g.store != nil {
		return g.store.TakeAll(ctx, conn, g.audience)
	}
	_, err := conn.Exec(ctx, `delete from member_tag where dataset = $1 and audience = $2`, g.dataset, g.audience)
	return err
}
