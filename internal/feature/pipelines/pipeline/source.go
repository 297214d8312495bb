package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/platform/fault"
)

// Opener connects to the source at a URL. slot is the pipeline's own name there: up to 63 of a-z, 0-9 and _.
type Opener func(ctx context.Context, url, slot string) (Source, error)

// Source is a server that has tables and a log of their changes.
//
// Values are text as PostgreSQL reads it for the column's Type, under [PostgresConfig], and nil is NULL. A key is spelled the same
// in a snapshot and in the log. An error that no retry can fix has a kind, and names the remedy. Only Follow runs beside
// other methods.
type Source interface {
	// Describe returns a table or a view as it is now. Its error is fault.NotFound where there is none.
	Describe(ctx context.Context, table string) (*Shape, error)
	DescribeQuery(ctx context.Context, query string) (*Shape, error)
	// Snapshot begins to read those tables, and any query, as of one moment. With logged it has a Mark, and holds every
	// change of theirs that Follow will not give.
	Snapshot(ctx context.Context, tables []*Shape, logged bool) (Snapshot, error)

	// CheckLog changes nothing, and names what would keep Subscribe or Follow from working.
	CheckLog(ctx context.Context, subscription Subscription) error
	// Subscribe has the log hold the changes of just those tables, and returns where to follow it from.
	Subscribe(ctx context.Context, subscription Subscription) (Position, error)
	// End is past all that has been committed. Follow reaches it without a further write.
	End(ctx context.Context) (Position, error)
	// Follow gives the events of those tables, in order, until ctx ends or each fails. Events may be kept. Within a second
	// of any other movement of the log, it gives a Commit too.
	Follow(ctx context.Context, subscription Subscription, each func(Event) error) error
	// Confirm says that the log is not needed up to there. Follow passes that on, at the latest when it ends.
	Confirm(position Position)
	// Retained is how many bytes of log the source keeps for this pipeline alone.
	Retained(ctx context.Context) (int64, error)
	// Release undoes Subscribe, if that was ever called.
	Release(ctx context.Context) error

	Format(position Position) string
	Close(ctx context.Context)
}

// Fetcher is a Source whose events may lack values.
type Fetcher interface {
	// Fetch reads the rows with those keys, as they are now: no older than any event that Follow has given.
	Fetch(ctx context.Context, from Selection, keys [][]string, each func(line []byte) error) error
}

// Publisher is a Source in which a subscription can make the writes of a table's owner fail.
type Publisher interface {
	// Protect unsubscribes from the tables that have come to that, or would with their next partition.
	Protect(ctx context.Context) error
}

// LogIdentifier is a Source whose log can be replaced by another log with the same positions.
type LogIdentifier interface {
	// LogID identifies the log that a position was read from. It is saved with the position, and comes back in Subscription.
	LogID(ctx context.Context, position Position) (string, error)
}

// Warner is a Source that can tell of settings which let a pipeline start, but put it at risk later.
type Warner interface {
	// Warnings returns one sentence for each such setting, with the remedy.
	Warnings(ctx context.Context) ([]string, error)
}

// Position is a place in a source's log. A later one is greater, and none is 0.
type Position uint64

// Now is the startAt that begins where the log ends.
const Now = "now"

// Lost returns the error for a log that lacks changes. Its message asks for a resync.
func Lost(format string, args ...any) error {
	return fault.Conflict.New(format+", so changes are missing: `sluice pipeline resync` copies the tables anew", args...)
}

// Subscription is what a pipeline wants of the log.
type Subscription struct {
	Tables []Subscribed
	// From is 0 for a new one, which begins at StartAt: the spec's, or "" for now.
	From    Position
	StartAt string
	// LogID is what a LogIdentifier said of From. It is "" if the savepoint has none.
	LogID string
}

// Subscribed is a table as of the savepoint or, where that is later, as of Copied.
type Subscribed struct {
	*Shape
	// Copied is the position of its snapshot, and 0 while it has had none.
	Copied Position
	// Copying says that it is to have one.
	Copying bool
}

// Shape is a table or a query.
type Shape struct {
	// Name is a table's, as the spec has it.
	Name  string `json:"name,omitempty"`
	Query string `json:"-"`
	// ID tells a table from the others. It differs for another table that has taken its name, where the source can tell.
	ID      string   `json:"id,omitempty"`
	Columns []Column `json:"columns"`
	// Key tells one row from another, and is never NULL.
	Key []string `json:"key,omitempty"`
	// Unfit says why its changes cannot be followed, and the remedy.
	Unfit string `json:"-"`
	// Unsubscribed says why the log does not give its changes. That is no fault before Subscribe has been called for it.
	Unsubscribed string `json:"-"`
	// Storage is given for a table that can be followed, by a source whose log lacks DDL.
	Storage *Storage `json:"-"`
}

// Column is a column of a Shape.
type Column struct {
	Name string `json:"name"`
	// Type is the PostgreSQL type that holds all the column's values, as format_type spells it.
	Type string `json:"type"`
	// Native is the type as the source spells it. If it changes, the column has changed.
	Native string `json:"native"`
	// Number, if the source has one, differs for another column that has taken its name. The log lacks it.
	Number int `json:"number,omitempty"`
	// Was is its name before the statement of an Alter event, if that statement renamed it. Other shapes leave it empty.
	Was string `json:"-"`
	// Unlogged says that events lack it.
	Unlogged bool `json:"unlogged,omitempty"`
	// Unfit says why it has no Type.
	Unfit string `json:"-"`
}

// Index is the place of a column, or -1.
func (s *Shape) Index(column string) int {
	return slices.IndexFunc(s.Columns, func(c Column) bool { return c.Name == column })
}

// Subquery returns the query as SQL to follow FROM. The line break ends any comment at the end of the query.
func (s *Shape) Subquery() string { return "(" + s.Query + "\n) query" }

// numbered reports whether the source gives its columns a Number.
func (s *Shape) numbered() bool {
	return slices.ContainsFunc(s.Columns, func(c Column) bool { return c.Number != 0 })
}

// Selection is some columns of a table or a query.
type Selection struct {
	Shape   *Shape
	Columns []Column
	// Subset has Parts and Labels only for a source that gives a Storage.
	Subset
}

// Snapshot reads a source as of one moment.
type Snapshot interface {
	Mark() Mark
	// Read gives rows as lines of COPY's text format, with their newline, each valid until the next. With ordered they come
	// by the shape's key, and those up to after, if that is given, may be left out.
	Read(ctx context.Context, from Selection, ordered bool, after []string, each func(line []byte) error) error
	Close(ctx context.Context)
}

// ErrYielded is the error of reading a Snapshot that the source has ended, because a statement there was waiting for its locks.
var ErrYielded = errors.New("the copy has given way to a statement that was waiting for its tables")

// ErrRolledBack is the error of a Follow that has given events of a transaction which was never committed. The same Source
// leaves that transaction out when it is followed again.
var ErrRolledBack = errors.New("the log has part of a transaction that was rolled back, and is read again without it")

// Transaction identifies a transaction of the source.
type Transaction struct {
	Position Position `json:"position"`
	ID       uint32   `json:"id"`
}

// Mark tells which transactions a snapshot holds: those before a position, less any that it could not see yet.
type Mark struct {
	Before Position `json:"before"`
	// Horizon, unless it is 0, is the first id that it could not see, and Open are the earlier ones.
	Horizon uint32   `json:"horizon,omitempty"`
	Open    []uint32 `json:"open,omitempty"`
}

// Covers reports whether the snapshot holds a transaction.
func (m Mark) Covers(tx Transaction) bool {
	return tx.Position < m.Before && (m.Horizon == 0 || Precedes(tx.ID, m.Horizon) && !slices.Contains(m.Open, tx.ID))
}

// EventKind is what has happened.
type EventKind uint8

// The kinds of event. Only those of committed transactions are given, unless Follow then returns ErrRolledBack.
const (
	Insert EventKind = iota + 1
	Update
	Delete
	Truncate
	// Alter gives a table's new shape, where the log has that apart from rows.
	Alter
	// Break is a change to a table that cannot be followed.
	Break
	// Commit ends a transaction, or only says how far the log has been read.
	Commit
)

// Event is an entry of the log.
type Event struct {
	Kind EventKind
	// Tx is the transaction. For a Commit, its Position is where to go on from.
	Tx Transaction
	// Shape has the table's Name and, for a row, its Columns as of then. It is the same pointer while they are the same.
	Shape *Shape
	// Part is the id of the partition that a row is in. It is given at least for the first row after a partition was attached.
	Part string
	// Old has at least the key, and is nil where an update has left that as it was.
	Old, New [][]byte
	// Omitted, if set, marks the values that an update has left as they were, and that New lacks.
	Omitted []bool
	// Time is a Commit's, on the source's clock; zero where it ends no transaction.
	Time time.Time
	// Reason says why a Break cannot be followed.
	Reason string
}

func wrap(what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", what, err)
}
