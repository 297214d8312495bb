package connect

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/platform/fault"
)

const dialTimeout = 5 * time.Second

// OldestPostgres is the oldest major version that Sluice works with.
const OldestPostgres = 14

// The start and the end of a stream for binary COPY.
const (
	CopyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	CopyTrailer = "\xff\xff"
)

// Prepared, as the first argument of a statement with $n placeholders, has each connection parse it once.
const Prepared = pgx.QueryExecModeCacheStatement

// PoolOptions are the settings of a Pool. Each may be left out.
type PoolOptions struct {
	// Size is the most connections that the pool opens. It is at least MinPoolSize, and DefaultPoolSize if it is zero.
	Size int
	// IdleTransactionTimeout has the server end a transaction that stays idle for longer, so that a frozen process cannot
	// keep its locks. Zero means no limit.
	IdleTransactionTimeout time.Duration
	// OnConnect is called with each new connection before it is used.
	OnConnect func(context.Context, *pgx.Conn) error
}

// Open gives the pool its server, and checks that the server answers. If that fails, it closes the pool.
func (p *Pool) Open(ctx context.Context, url string, options PoolOptions) error {
	if err := p.open(ctx, url, options); err != nil {
		return errors.Join(err, p.Close())
	}
	return nil
}

func (p *Pool) open(ctx context.Context, url string, options PoolOptions) error {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		// pgx's message quotes the URL, and cannot find the password in a malformed one.
		return fault.Invalid.New("SLUICE_DATABASE_URL is not of the form postgres://user:password@host:5432/database " +
			"(percent-encode signs such as @, / and # in the password)")
	}
	// bun writes values into the statement, so caching statements by their text only costs.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.RuntimeParams["client_encoding"] = "UTF8"
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "sluice"
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = dialTimeout
	}
	Supervise(&config.Config, Primary)
	// Guarded updates and the merge lock rely on read committed, and bun's quoting on standard strings.
	session := fmt.Sprintf(`set idle_in_transaction_session_timeout = %d; set jit = off;
		set default_transaction_isolation = 'read committed'; set standard_conforming_strings = on; %s`,
		options.IdleTransactionTimeout.Milliseconds(), leaveOwnSchema)
	source := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, session)
		if err == nil && options.OnConnect != nil {
			err = options.OnConnect(ctx, conn)
		}
		if err != nil {
			Hangup(ctx, conn.PgConn()) // stdlib leaves it open
		}
		return err
	}))
	size := cmp.Or(options.Size, DefaultPoolSize)
	source.SetMaxIdleConns(size)
	source.SetConnMaxIdleTime(time.Minute)
	p.connector.source, p.connector.shares = source, newShares(size)
	if err := p.PingContext(ctx); err != nil {
		return unreachablePostgres(config, err)
	}
	return nil
}

type dialect struct{ *pgdialect.Dialect }

// AppendJSON writes a JSON value as a string literal, and only doubles its quotes. bun's own method mistakes the text \u0000 for a
// NUL, and changes the value as it escapes it.
func (dialect) AppendJSON(to, value []byte) []byte {
	return append(append(append(to, '\''), bytes.ReplaceAll(value, []byte("'"), []byte("''"))...), '\'')
}

func unreachablePostgres(config *pgx.ConnConfig, err error) error {
	if unsuitable := ExplainUnsuitable(err, "SLUICE_DATABASE_URL"); unsuitable != nil {
		return unsuitable
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return fault.Unavailable.New("PostgreSQL at %s:%d refused the connection: %s: check SLUICE_DATABASE_URL",
			config.Host, config.Port, refusal.Message)
	}
	lines := strings.Split(err.Error(), "\n") // pgx reports each address that it tried, with and without TLS
	return fault.Unavailable.New("cannot reach PostgreSQL at %s:%d (%s): start it, or correct SLUICE_DATABASE_URL",
		config.Host, config.Port, strings.TrimSpace(lines[len(lines)-1]))
}

// Text returns s as a text column can store it. It replaces NUL and invalid UTF-8 with U+FFFD.
func Text(s string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", "\uFFFD"), "\uFFFD")
}

// PingPostgres checks that the server answers and accepts writes. It returns ErrPostgresReadOnly for one that only answers.
func PingPostgres(ctx context.Context, db *bun.DB) error {
	var readOnly bool
	if err := db.QueryRowContext(ctx, `select `+isReadOnly).Scan(&readOnly); err != nil {
		return err
	}
	if readOnly {
		return ErrPostgresReadOnly
	}
	return nil
}

// leaveOwnSchema takes "$user" out of the search path of a role named sluice. Otherwise Sluice's private schema would be that
// role's default schema, and a handler that names its own table "task" would get Sluice's. The path is left alone where an earlier
// release had sluice as its default schema, since the record tables and the user's own tables are in it too.
const leaveOwnSchema = `
	do $$
	declare
		tables name[];
	begin
		if current_user <> 'sluice' then
			return;
		end if;
		tables = array(
			select relname from pg_class where relnamespace = to_regnamespace('sluice') and relname in ('task_attempt', 'record_table'));
		if tables = '{task_attempt}' then
			return;
		elsif 'record_table' = any (tables) and has_schema_privilege('sluice', 'usage') then
			if exists (select from sluice.record_table join pg_class on oid = relation where placed and relnamespace = 'sluice'::regnamespace) then
				return;
			end if;
		end if;
		perform set_config('search_path', array_to_string(array(
			select btrim(schema) from unnest(string_to_array(current_setting('search_path'), ',')) schema
			where btrim(schema, ' "') <> '$user'), ', '), false);
	end $$`
