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

// maxPrepared is the most statements that a connection prepares. It is then closed, which frees those of deleted queries.
const maxPrepared = 500

// pageColumn names the one column of a page's rows.
const pageColumn = "object"

var parameterNumber = regexp.MustCompile(`\$(\d+)`)

// argIndexIn returns the index of the Arg that a server's message names, or -1.
func (p Page) argIndexIn(message string) int {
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
	// The pool closes a connection that is left in a transaction. That is wanted, unless the error came from the data: the prepared statements
	// may be out of date, or a cancel request may still be on its way.
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok && postgresCause(answer) == Data {
		_ = conn.Exec(ctx, `rollback`).Close()
		if i := page.argIndexIn(answer.Where); i >= 0 && pgerrcode.IsDataException(answer.Code) && !strings.Contains(answer.Where, "\n") {
			return "", &ValueError{i, err}
		}
	}
	if len(conn.CustomData()) > maxPrepared {
		_ = conn.Close(ctx) // it has answered
	}
	return value, err
}

// prepare prepares a page's query once for each connection. The server infers the type of a string from its context. If it cannot, as in
// `:city is null`, the type is text.
func prepare(ctx context.Context, conn *pgconn.PgConn, page Page) (name string, err error) {
	types, key := make([]uint32, len(page.Args)), []byte(page.SQL)
	for i, arg := range page.Args {
		if types[i] = postgresType(arg); arg.Instant {
			types[i] = pgtype.TimestamptzOID
		} else if arg.Null && arg.Type == placeholder.Number { // Every numeric context accepts an int4.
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
		i := page.argIndexIn(answer.Message)
		if i < 0 || types[i] != 0 {
			return "", err
		}
		types[i] = pgtype.TextOID
	}
}

// maxDrained is the most rows that are read past a page's end. Reading them costs less than a new connection.
const maxDrained = 10_000

var errPageFull = errors.New("the page is full")

// Read skips the rows before the page itself, because MariaDB would drop the ORDER BY of a subquery.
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
				session.tainted = true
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
		if seen++; seen > page.Offset+page.Limit+maxDrained { // The query's own LIMIT overrides sql_select_limit.
			return errPageFull
		} else if seen > page.Offset && seen <= page.Offset+page.Limit {
			object = row.appendJSON(object[:0])
			each(object)
		}
		return nil
	})
	if !session.tainted {
		_ = run(`rollback`, `set sql_select_limit = default`) // or else it is closed
	}
	if errors.Is(err, errPageFull) {
		return nil
	}
	return err
}

// appendJSON appends a MySQL row as a JSON object, with its values in the form that PostgreSQL gives them.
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

// IsReadOnlyViolation reports whether an error comes from a write in a read-only transaction.
func IsReadOnlyViolation(err error) bool {
	answer, fromPostgres := errors.AsType[*pgconn.PgError](err)
	failure, fromMySQL := errors.AsType[*StatementError](err)
	return fromPostgres && answer.Code == pgerrcode.ReadOnlySQLTransaction || fromMySQL && failure.Code == pgerrcode.ReadOnlySQLTransaction
}
