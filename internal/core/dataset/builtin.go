package dataset

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/migrations"
)

// Provider offers a feature's tables as built-in datasets, which need no Dataset resource. db is Sluice's database, and may be a transaction.
type Provider interface {
	// Find returns the dataset of a name in lower case, or nil.
	Find(ctx context.Context, db bun.IDB, name string) (*Builtin, error)
	// List returns all its datasets, in the order in which to offer them.
	List(ctx context.Context, db bun.IDB) ([]*Builtin, error)
	// TagNames returns a table whose column name has each tag that its TagStores hold. Tags are listed along two indexes of that
	// table: one on lower(name), and one on left(name, 255) collate "C".
	TagNames(ctx context.Context, db bun.IDB) (table bun.Safe, err error)
}

// Builtin is a table of Sluice's own database that is offered as a dataset. It is read with Sluice's own rights.
type Builtin struct {
	// Name is in lower case.
	Name, Table, Key string
	// Tags keeps its members' tags. Without one they are in member_tag, as those of any other dataset are.
	Tags TagStore
	// TagLists are the list fields that a rule may test beside the columns. With a TagStore, one of them is TagsField.
	TagLists []TagList
	// Label names a field in one of the console's languages.
	Label func(language, field string) string
	// Summary describes a member to people.
	Summary func(ctx context.Context, actor access.Actor, key string) (Summary, error)
	// Export writes the rows whose keys a query selects, as an export of the whole table has them.
	Export func(ctx context.Context, snapshot *export.Snapshot, keys string, args ...any) error
}

// TagList is a list field whose items are tags.
type TagList struct {
	Field string
	// Item and From are SQL: "select Item from From" gives the items of the row t. From ends in a WHERE clause.
	Item, From string
}

// TagStore keeps the tags of a built-in dataset's members. Each audience holds its own.
type TagStore interface {
	// Table holds the tags, for lineage.
	Table() string
	// Group has that table and the dataset's own. None of them is used until the group has been placed.
	Group() migrations.Group
	// Give adds an audience's tag to members, and Take removes it. TakeAll removes every tag that the audience gave.
	Give(ctx context.Context, conn *pgx.Conn, audience, tag string, keys []string) error
	Take(ctx context.Context, conn *pgx.Conn, audience, tag string, keys []string) error
	TakeAll(ctx context.Context, conn *pgx.Conn, audience string) error
	// Of selects the names of a member's tags.
	Of(db bun.IDB, key string) *bun.RawQuery
	// Members selects, in order, the keys that hold a tag and come after a key. For "" it starts at the first.
	Members(db bun.IDB, tag, after string) *bun.SelectQuery
}

// Summary is a member in a line, with the path of its page in the console.
type Summary struct{ Name, Detail, Link string }

// Builtin returns the built-in dataset of that name, or nil.
func (s *Service) Builtin(ctx context.Context, db bun.IDB, name string) (*Builtin, error) {
	for _, provider := range s.Providers {
		if found, err := provider.Find(ctx, db, strings.ToLower(name)); found != nil || err != nil {
			return found, err
		}
	}
	return nil, nil //nolint:nilnil // most datasets are not built in
}

// Builtins lists the built-in datasets.
func (s *Service) Builtins(ctx context.Context, db bun.IDB) (all []*Builtin, err error) {
	for _, provider := range s.Providers {
		found, err := provider.List(ctx, db)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// OwnTags returns the dataset's TagStore. It returns nil if the tags are in member_tag, as they are where b is nil.
func (b *Builtin) OwnTags() TagStore {
	if b == nil {
		return nil
	}
	return b.Tags
}

// TagTables are the record tables that hold a dataset's tags. b may be nil.
func (b *Builtin) TagTables() migrations.Group {
	if store := b.OwnTags(); store != nil {
		return store.Group()
	}
	return migrations.MemberTagTable
}
