package action

import (
	"context"
	"errors"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/connection"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/placeholder"
	"github.com/sluice/sluice/internal/secret"
	"github.com/sluice/sluice/internal/statement"
	"github.com/sluice/sluice/worker"
)

type sqlConfig struct {
	// Connection is left out for Sluice's own database.
	Connection string `json:"connection"`
	SQL        string `json:"sql"`
}

// SQL is the action sql: one statement for each member, with its values bound.
func SQL(connections *connection.Service) actions.Action {
	return builtin[sqlConfig]{"sql", func(config sqlConfig, params placeholder.Values) (actions.Caller, error) {
		parsed, err := statement.Parse(config.SQL)
		for _, name := range parsed.Names {
			err = errors.Join(err, checkName(name))
		}
		if secret.Text(config.SQL).Refers() {
			err = connection.ErrSecretInSQL
		}
		if err != nil {
			return nil, wrong("with.sql", "%s", err)
		}
		return &sqlCaller{sqlConfig: config, statement: parsed, params: params, connections: connections, turn: make(chan struct{}, 1)}, nil
	}}
}

type sqlCaller struct {
	sqlConfig
	statement   statement.Statement
	params      placeholder.Values
	connections *connection.Service

	turn chan struct{} // guards pool; unlike a mutex, it lets a call give up
	pool *pgxpool.Pool
}

func (s *sqlCaller) traits() Traits {
	return Traits{Target: s.Connection + " " + s.SQL, Connection: s.Connection, Names: s.statement.Names}
}

func (s *sqlCaller) acquire(ctx context.Context) (conn *pgxpool.Conn, err error) {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.pool == nil {
		var pool *pgxpool.Pool
		if pool, err = s.connections.Postgres(ctx, s.connections.DB, s.Connection); err == nil {
			s.pool = pool
		}
	}
	pool := s.pool
	<-s.turn
	if err != nil {
		return nil, err
	}
	return pool.Acquire(ctx)
}

func (s *sqlCaller) Call(ctx context.Context, batch *actions.Batch) error {
	conn, err := s.acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	for _, delivery := range batch.Deliveries {
		delivery.Reply, delivery.Err = s.execute(ctx, conn.Conn().PgConn(), valuesOf(batch, delivery, s.params))
	}
	return nil
}

// execute binds a member's values as text of no type, so that the server reads each as its place needs.
func (s *sqlCaller) execute(ctx context.Context, conn *pgconn.PgConn, v *values) (reply string, err error) {
	args, types := make([][]byte, len(s.statement.Names)), make([]uint32, len(s.statement.Names))
	for i, name := range s.statement.Names {
		if placeholder.Whole(name) {
			args[i], types[i] = statement.Bind(s.params[placeholder.Name(name)])
		} else if args[i], err = v.text(name); err != nil {
			return "", worker.Permanent(err)
		}
	}
	done, err := conn.ExecParams(ctx, s.statement.SQL, args, types, nil, nil).Close()
	failure, answered := errors.AsType[*pgconn.PgError](err)
	switch {
	case !answered || connection.Passing(failure.Code):
		return done.String(), err
	case pgerrcode.IsSyntaxErrororAccessRuleViolation(failure.Code) && failure.Routine != "ExecWithCheckOptions":
		return "", fault.Invalid.New("%w", err) // it would be the same for every member, unless a row policy said it
	default:
		return "", worker.Permanent(err)
	}
}
