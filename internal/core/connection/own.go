package connection

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/core/statement"
)

// OwnDatabase is Sluice's own, under the users' role.
type OwnDatabase struct {
	postgresDatabase
	service *Service
	// role is the name that the server knows, which behind a pooler may not be the one that logs in.
	role string

	// checking lets pages that bring the same new digest of the views share one check.
	checking sync.Mutex
	// checked is the digest of the views with which the role last passed its check.
	checked atomic.Pointer[string]
}

// Pool has the connections of the users' role.
func (o *OwnDatabase) Pool() *pgxpool.Pool { return o.pool }

// own logs in as the users' role, refuses it if it has too many rights, and grants it what those names need.
func (s *Service) own(ctx context.Context, names statement.Names, patient bool) (*OwnDatabase, error) {
	pool, role, err := s.userPool(ctx)
	if err != nil {
		return nil, err
	}
	if err := checkRights(ctx, s.DB.DB, role); err != nil {
		return nil, err
	}
	own := &OwnDatabase{postgresDatabase: postgresDatabase{pool}, service: s, role: role}
	if _, err := own.grant(ctx, names, patient); err != nil {
		return nil, err
	}
	return own, nil
}

// OwnTables returns Sluice's own database for reading some tables, each given as NAME or SCHEMA.NAME without quotes.
func (s *Service) OwnTables(ctx context.Context, tables ...string) (*OwnDatabase, error) {
	var names statement.Names
	for _, table := range tables {
		names.Objects = append(names.Objects, statement.Object{Name: table})
		for i := range table { // any dot may be the one after the schema
			if name, dotted := strings.CutPrefix(table[i:], "."); dotted {
				names.Objects, names.Schemas = append(names.Objects, statement.Object{Schema: table[:i], Name: name}), append(names.Schemas, table[:i])
			}
		}
	}
	return s.own(ctx, names, true)
}
