package dataset

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/migrations"
)

// postgres is the Reader of a PostgreSQL table or view.
type postgres struct {
	tx      pgx.Tx
	table   string // quoted
	key     column
	fields  []rule.Field
	columns map[string]column // by field
	builtin *Builtin          // nil for any other dataset
	// own is set for a table that is read under the users' role.
	own connection.Database
}

func (p *postgres) connect(ctx context.Context, connections *connection.Service, resources bun.IDB, d Dataset) (*pgxpool.Pool, error) {
	if p.builtin != nil {
		return connections.Trusted(ctx)
	}
	if d.Connection != "" {
		return connections.Postgres(ctx, resources, d.Connection)
	}
	tables := []string{d.Table}
	if placed, err := migrations.MemberTagTable.Placed(ctx, resources); err != nil {
		return nil, err
	} else if placed {
		tables = append(tables, migrations.MemberTagTable...)
	}
	own, err := connections.OwnTables(ctx, tables...)
	if err != nil {
		return nil, err
	}
	p.own = own
	return own.Pool(), nil
}

func (s *Service) openPostgres(ctx context.Context, own bun.IDB, d Dataset, builtin *Builtin, zone *time.Location) (*postgres, error) {
	p := &postgres{builtin: builtin, columns: map[string]column{}}
	pool, err := p.connect(ctx, s.Connections, own, d)
	if err != nil {
		return nil, err
	}
	tx, err := pool.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly})
	if err != nil {
		return nil, err
	}
	p.tx = tx
	// The snapshot idles while Sluice computes the diff. Compiling a long rule would cost more than it saves.
	_, err = tx.Exec(ctx, `select set_config('timezone', $1, true), set_config('datestyle', 'ISO', true), set_config('jit', 'off', true),
		set_config('standard_conforming_strings', 'on', true), set_config('idle_in_transaction_session_timeout', '1h', true)`, zone.String())
	if err == nil {
		err = p.describe(ctx, d)
	}
	if err == nil {
		_, err = tx.Exec(ctx, `savepoint opened`)
	}
	if err != nil {
		p.Close(ctx)
		return nil, err
	}
	return p, nil
}

func (p *postgres) Fields() []rule.Field { return p.fields }

func (p *postgres) Close(ctx context.Context) {
	_ = p.tx.Rollback(ctx) // if that fails the connection is closed, which ends the snapshot too
}

// recorded lists the fields that a record holds: not the lists that Sluice adds.
func (p *postgres) recorded() []rule.Field {
	return slices.DeleteFunc(slices.Clone(p.fields), func(field rule.Field) bool { return p.columns[field.Name].items != "" })
}

func (p *postgres) Compile(query Query) Compiled {
	d := &postgresDialect{columns: p.columns, args: []string{}}
	selected := []string{p.key.value}
	for _, probe := range query.Probes {
		selected = append(selected, rule.Compile(probe, d))
	}
	if query.Records {
		for _, field := range p.recorded() {
			selected = append(selected, "to_json("+p.columns[field.Name].value+")")
		}
	}
	text := fmt.Sprintf("select %s from %s t where %s", strings.Join(selected, ", "), p.table, rule.Compile(query.Where, d))
	if query.Keys != nil {
		text += fmt.Sprintf(" and %s = any (%s)", p.key.compared, d.bindAll(query.Keys, p.key.cast))
	}
	if query.Limit > 0 {
		text += fmt.Sprint(" limit ", query.Limit)
	}
	return Compiled{text, d.args}
}

func (p *postgres) Scan(ctx context.Context, query Query, each func(Row) error) error {
	var failure error
	started := false
	return connection.Granting(ctx, p.own, func() error {
		if started { // the caller has rows that it would get twice
			return fault.Unavailable.New("the role lacked a right part of the way through (%s), and has it now: try again", failure)
		}
		if failure != nil {
			if _, err := p.tx.Exec(ctx, `rollback to opened`); err != nil {
				return err
			}
		}
		failure = p.scan(ctx, query, func(row Row) error {
			started = true
			return each(row)
		})
		return failure
	})
}

func (p *postgres) scan(ctx context.Context, query Query, each func(Row) error) error {
	compiled := p.Compile(query)
	args := make([][]byte, len(compiled.Args))
	for i, arg := range compiled.Args {
		args[i] = []byte(arg)
	}
	layout := LayoutOf(p.recorded())
	// Ending early cancels the query, which would otherwise be read to its end.
	reading, cancel := context.WithCancel(ctx)
	defer cancel()
	result := p.tx.Conn().PgConn().ExecParams(reading, compiled.Text, args, nil, nil, nil)
	row := Row{Probes: make([]bool, len(query.Probes))}
	for result.NextRow() {
		values := result.Values()
		row.Key, values = values[0], values[1:]
		for i := range row.Probes {
			row.Probes[i] = string(values[i]) == "t"
		}
		if query.Records {
			row.Record = layout.Append(row.Record[:0], values[len(row.Probes):])
		}
		if err := each(row); err != nil {
			cancel()
			_, _ = result.Close() // it reports the cancel
			// The cancel has failed the transaction. If this does not mend it, the next scan says so.
			_, _ = p.tx.Exec(ctx, `rollback to opened`)
			return err
		}
	}
	if _, err := result.Close(); err != nil {
		return fmt.Errorf("read %s: %w", p.table, err)
	}
	return nil
}
