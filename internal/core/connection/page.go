package connection

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/statement"
)

// Page asks for some of a query's rows.
type Page struct {
	statement.Statement
	Args          []Arg
	Offset, Limit int
}

// ValueError says that the server could not read one of the Args as the type that its place needs.
type ValueError struct {
	Index int
	Err   error
}

func (e *ValueError) Error() string { return e.Err.Error() }

// A connection that has prepared this many is closed, which forgets those of queries that are gone.
const maxPrepared = 500

// pageColumn names the one column of a page's rows.
const pageColumn = "object"

var parameterNumber = regexp.MustCompile(`\$(\d+)`)

// numberedIn is the index of the Arg that a message of the server's names, or -1.
func (p Page) numberedIn(message string) int {
	if found := parameterNumber.FindStringSubmatch(message); found != nil {
		if n, err := strconv.Atoi(found[1]); err == nil && n <= len(p.Args) {
			return n - 1
		}
	}
	return -1
}

func (p postgresDatabase) Read(ctx context.Context, page Page, each func([]byte)) error {
	_, err := p.readThen(ctx, page, each, "")
	return err
}

// readThen reads a page and then, in the same transaction, the one value of the query last, unless that is "". It takes one
// round trip. The transaction is rolled back, so that no setting that a function has changed stays.
func (p postgresDatabase) readThen(ctx context.Context, page Page, each func([]byte), last string) (value string, err error) {
	pooled, err := p.pool.Acquire(ctx)
	if err != nil {
		return "", err
	}
	defer pooled.Release()
	conn, texts := pooled.Conn().PgConn(), make([][]byte, len(page.Args), len(page.Args)+2)
	for i, arg := range page.Args {
		if !arg.Null {
			texts[i] = append([]byte{}, arg.Text...)
		}
	}
	name, err := prepare(ctx, conn, page)
	if err != nil {
		return "", err
	}
	batch := &pgconn.Batch{}
	batch.ExecParams(`begin read only`, nil, nil, nil, nil)
	batch.ExecPrepared(name, append(texts, strconv.AppendInt(nil, int64(page.Limit), 10), strconv.AppendInt(nil, int64(page.Offset), 10)), nil, nil)
	if last != "" {
		prepared, err := pooled.Conn().Prepare(ctx, "after_page", last) // pgx prepares it once for each connection.
		if err != nil {
			return "", err
		}
		batch.ExecPrepared(prepared.Name, nil, nil, nil)
	}
	batch.ExecParams(`rollback`, nil, nil, nil, nil)
	results := conn.ExecBatch(ctx, batch)
	for results.NextResult() {
		for result := results.ResultReader(); result.NextRow(); {
			if result.FieldDescriptions()[0].Name == pageColumn {
				each(result.Values()[0])
			} else {
				value = string(result.Values()[0])
			}
		}
	}
	err = results.Close()
	// The pool closes one that is left in a transaction: what it has prepared may be out of date, or a cancel still on its way.
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok && postgresCause(answer) == Data {
		_ = conn.Exec(ctx, `rollback`).Close()
		if i := page.numberedIn(answer.Where); i >= 0 && pgerrcode.IsDataException(answer.Code) && !strings.Contains(answer.Where, "\n") {
			return "", &ValueError{i, err}
		}
	}
	if len(conn.CustomData()) > maxPrepared {
		_ = conn.Close(ctx) // it has answered
	}
	return value, err
}

// prepare leaves a string's type to its place. Where that has none, as in `:city is null`, it is text.
func prepare(ctx context.Context, conn *pgconn.PgConn, page Page) (name string, err error) {
	types, key := make([]uint32, len(page.Args)), []byte(page.SQL)
	for i, arg := range page.Args {
		if types[i] = postgresType(arg); arg.Instant {
			types[i] = pgtype.TimestamptzOID
		} else if arg.Null && arg.Type == placeholder.Number { // which every other number's place takes
			types[i] = pgtype.Int4OID
		}
		key = strconv.AppendUint(append(key, 0), uint64(types[i]), 10)
	}
	if name, known := conn.CustomData()[string(key)].(string); known {
		return name, nil
	}
	name = fmt.Sprint("page", len(conn.CustomData()))
	query := fmt.Sprintf("select row_to_json(page.*) as %s from (%s\n) page limit $%d offset $%d", pageColumn, page.SQL, len(types)+1, len(types)+2)
	for {
		if _, err = conn.Prepare(ctx, name, query, types); err == nil {
			conn.CustomData()[string(key)] = name
			return name, nil
		}
		answer, ok := errors.AsType[*pgconn.PgError](err)
		if !ok || answer.Code != pgerrcode.IndeterminateDatatype {
			return "", err
		}
		i := page.numberedIn(answer.Message)
		if i < 0 || types[i] != 0 {
			return "", err
		}
		types[i] = pgtype.TextOID
	}
}

// Reading this many rows in vain costs less than a new connection.
const maxDrained = 10_000

var errEnough = errors.New("the page is full")

// Read skips rows itself: in a subquery, MariaDB would drop the ORDER BY.
func (m *mysqlDatabase) Read(ctx context.Context, page Page, each func([]byte)) error {
	for i, arg := range page.Args {
		if _, _, err := mysqlValue(arg); err != nil {
			return &ValueError{i, err}
		}
	}
	session, err := m.open(ctx, m.pool, m.zone)
	if err != nil {
		return err
	}
	defer session.End(ctx)
	run := func(statements ...string) error {
		for _, sql := range statements {
			if _, err := session.conn.ExecContext(ctx, sql); err != nil {
				session.spoilt = true
				return err
			}
		}
		return nil
	}
	if err := run(fmt.Sprint(`set sql_select_limit = `, page.Offset+page.Limit), `start transaction read only`); err != nil {
		return err
	}
	var (
		object []byte
		seen   int
	)
	_, err = session.Run(ctx, page.Statement, page.Args, func(row Row) error {
		if seen++; seen > page.Offset+page.Limit+maxDrained { // by a LIMIT of its own
			return errEnough
		} else if seen > page.Offset && seen <= page.Offset+page.Limit {
			object = row.appendJSON(object[:0])
			each(object)
		}
		return nil
	})
	if !session.spoilt {
		_ = run(`rollback`, `set sql_select_limit = default`) // or else it is closed
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// appendJSON spells MySQL's values as PostgreSQL does its own.
func (r Row) appendJSON(object []byte) []byte {
	quoted := func(text string) []byte {
		encoded, _ := json.Marshal(text) // text always encodes
		return encoded
	}
	for i, c := range r.Columns {
		object = append(append(append(object, "{,"[min(i, 1)]), quoted(c.Name)...), ':')
		switch cell := r.Cells[i]; {
		case cell == nil:
			object = append(object, "null"...)
		case c.Type == placeholder.Number:
			object = append(object, WithoutZerofill(cell)...)
		case c.JSON:
			object = append(object, cell...)
		case c.Binary:
			object = append(object, quoted(`\x`+hex.EncodeToString(cell))...)
		case c.Timed:
			object = append(object, quoted(strings.Replace(string(cell), " ", "T", 1))...)
		default:
			object = append(object, quoted(string(cell))...)
		}
	}
	return append(object, '}')
}

// Wrote reports whether an error is that of a write in a read-only transaction.
func Wrote(err error) bool {
	answer, fromPostgres := errors.AsType[*pgconn.PgError](err)
	failure, fromMySQL := errors.AsType[*StatementError](err)
	return fromPostgres && answer.Code == pgerrcode.ReadOnlySQLTransaction || fromMySQL && failure.Code == pgerrcode.ReadOnlySQLTransaction
}
