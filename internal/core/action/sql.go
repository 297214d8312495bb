package action

import (
	"context"
	"errors"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/worker"
)

type sqlConfig struct {
	// Connection is left out for Sluice's own database.
	Connection string `json:"connection"`
	SQL        string `json:"sql"`
}

func (c sqlConfig) parse(dialect statement.Dialect) (statement.Statement, error) {
	parsed, err := dialect.Parse(c.SQL)
	for _, name := range parsed.Names {
		err = errors.Join(err, checkName(name))
	}
	return parsed, err
}

func (c sqlConfig) names(dialect statement.Dialect) ([]string, error) {
	parsed, err := c.parse(dialect)
	return parsed.Names, err
}

// SQL is the action sql: one statement for each member, with its values bound.
func SQL(connections *connection.Service) actions.Action {
	return builtin[sqlConfig]{"sql", func(config sqlConfig, params placeholder.Values) (actions.Caller, error) {
		names, err := connection.Parser(config.names).Check(config.Connection)
		if secret.Text(config.SQL).Refers() {
			err = connection.ErrSecretInSQL
		}
		if err != nil {
			return nil, invalidField("with.sql", "%s", err)
		}
		return &sqlCaller{sqlConfig: config, named: names, params: params, connections: connections, turn: make(chan struct{}, 1)}, nil
	}}
}

type sqlCaller struct {
	sqlConfig
	named       []string
	params      placeholder.Values
	connections *connection.Service

	turn      chan struct{} // guards what follows; unlike a mutex, it lets a call give up
	database  connection.Database
	statement statement.Statement
}

func (s *sqlCaller) traits() Traits {
	return Traits{Target: s.Connection + " " + s.SQL, Connection: s.Connection, SQL: s.SQL, Names: s.named, OnlyNames: true}
}

// connect finds the database, and reads the statement in its dialect, once.
func (s *sqlCaller) connect(ctx context.Context) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.database != nil {
		return nil
	}
	database, err := s.connections.Database(ctx, s.connections.DB, s.Connection, s.SQL)
	if err != nil {
		return err
	}
	if s.statement, err = s.parse(database.Dialect()); err != nil {
		return invalidField("with.sql", "for %s, %s", database.Dialect().Name, err)
	}
	s.database = database
	return nil
}

func (s *sqlCaller) Call(ctx context.Context, batch *actions.Batch) error {
	if err := s.connect(ctx); err != nil || len(batch.Deliveries) == 0 {
		return err
	}
	session, err := s.database.Borrow(ctx, batch.Deliveries[0].Time.Location())
	if err != nil {
		return err
	}
	defer session.End(ctx)
	for _, delivery := range batch.Deliveries {
		delivery.Reply, delivery.Err = s.execute(ctx, session, valuesOf(batch, delivery, s.params))
	}
	return nil
}

func (s *sqlCaller) execute(ctx context.Context, session connection.Session, v *values) (reply string, err error) {
	args := make([]connection.Arg, len(s.statement.Names))
	for i, name := range s.statement.Names {
		if args[i], err = v.arg(name); err != nil {
			return "", worker.Permanent(err)
		}
	}
	var done connection.Result
	err = connection.GrantingStatement(ctx, s.database, s.SQL, func() (err error) {
		done, err = session.Run(ctx, s.statement, args, nil)
		return err
	})
	switch connection.CauseOf(err) {
	case connection.Transient:
		return done.Tag, err
	case connection.Data:
		return "", worker.Permanent(err)
	default:
		return "", fault.Invalid.New("%w", err) // it would be the same for every member
	}
}
