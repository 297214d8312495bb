// Package tag keeps the tags that audiences give, and has the kind Tag.
//
// Each audience holds its own, so it can take away only what it gave. On a built-in dataset it is one more contributor
// to job_tag or company_tag; elsewhere its tags are in member_tag.
package tag

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/migrations"
)

// KindName is that of the kind Tag.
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

// Giver is an audience, on its dataset.
type Giver struct{ Audience, Dataset string }

// uri names the giver as a contributor. A person's name would have its colon escaped.
func (g Giver) uri() string { return "data://audience:" + g.Audience + "@system-audience" }

// Give adds a tag to members.
func (g Giver) Give(ctx context.Context, conn *pgx.Conn, tag string, keys []string) error {
	if err := dataset.TagTables(g.Dataset).RequireOn(ctx, conn); err != nil {
		return err
	}
	if t := dataset.TagType(g.Dataset); t != nil {
		return merge.Tag(ctx, conn, t, g.uri(), tag, keys)
	}
	_, err := conn.Exec(ctx, `
		insert into member_tag (dataset, audience, tag, key) select $1, $2, $3, unnest($4::text[]) on conflict do nothing`,
		g.Dataset, g.Audience, tag, keys)
	return err
}

// Take removes a tag from members, as far as this giver gave it.
func (g Giver) Take(ctx context.Context, conn *pgx.Conn, tag string, keys []string) error {
	if err := dataset.TagTables(g.Dataset).RequireOn(ctx, conn); err != nil {
		return err
	}
	if t := dataset.TagType(g.Dataset); t != nil {
		return merge.Untag(ctx, conn, t, g.uri(), tag, keys)
	}
	_, err := conn.Exec(ctx, `delete from member_tag where (dataset, audience, tag) = ($1, $2, $3) and key = any ($4::text[])`,
		g.Dataset, g.Audience, tag, keys)
	return err
}

// TakeAll removes every tag that this giver gave.
func (g Giver) TakeAll(ctx context.Context, conn *pgx.Conn) error {
	if err := dataset.TagTables(g.Dataset).RequireOn(ctx, conn); errors.Is(err, migrations.ErrNotPlaced) {
		return nil // it cannot have given any
	} else if err != nil {
		return err
	}
	t := dataset.TagType(g.Dataset)
	if t == nil {
		_, err := conn.Exec(ctx, `delete from member_tag where dataset = $1 and audience = $2`, g.Dataset, g.Audience)
		return err
	}
	var keys []string
	err := conn.QueryRow(ctx, fmt.Sprintf(`select array(select distinct %s::text from %s where uri = $1)`, t.Key, t.SourceTable()), g.uri()).Scan(&keys)
	if err != nil {
		return err
	}
	return merge.Remove(ctx, conn, t, g.uri(), keys)
}
