// Package installation keeps what all the processes of one Sluice database have in common: an id, a time zone, and a namespace in
// Redis.
package installation

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"
)

// ID returns the random id that tells this installation from others on a server that they share. A restored copy of the
// database has the same id.
func ID(ctx context.Context, db bun.IDB) (id string, err error) {
	if err := db.NewRaw(`select id from sluice.installation`).Scan(ctx, &id); err != nil {
		return "", fmt.Errorf("read the installation's id: %w", err)
	}
	return id, nil
}

// namespaceBytes is how much of a hash the name keeps. Each key in Redis holds the name, so it is short.
const namespaceBytes = 6

// Namespace is the name under which an installation keeps its keys and channels in Redis.
//
// It is a hash of three things. The installation's id tells apart servers that a provider has cloned from one image. The
// cluster's system identifier and the database's oid tell a restored dump from its original. A restart, a failover to a
// standby, and another URL or role change none of the three.
//
// Have a pool call Connected for each new connection, and call Load once the schema exists.
type Namespace struct {
	mu                 sync.RWMutex
	id, database, name string
}

// Connected records which database a new connection has reached. A major upgrade of PostgreSQL changes that identity. A process
// that outlives the upgrade must then move to the name that new processes use, or each rate limit would be counted in two places.
func (n *Namespace) Connected(ctx context.Context, conn *pgx.Conn) error {
	// A server may withhold pg_control_system(). The question is whether every role may call it, not whether this one
	// may, so that processes with different roles agree on the name.
	var database, cluster string
	var public bool
	err := conn.QueryRow(ctx, `
		select oid::text, coalesce(has_function_privilege('public', to_regprocedure('pg_catalog.pg_control_system()'), 'execute'), false)
		from pg_database where datname = current_database()`).Scan(&database, &public)
	if err == nil && public {
		err = conn.QueryRow(ctx, `select system_identifier::text from pg_catalog.pg_control_system()`).Scan(&cluster)
	}
	if err != nil {
		return fmt.Errorf("identify the database: %w", err)
	}
	n.change(&n.database, cluster+"/"+database)
	return nil
}

// Load reads the installation's id.
func (n *Namespace) Load(ctx context.Context, db bun.IDB) error {
	id, err := ID(ctx, db)
	if err != nil {
		return err
	}
	n.change(&n.id, id)
	return nil
}

func (n *Namespace) change(field *string, value string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	*field = value
	hash := sha256.Sum256([]byte(n.id + "/" + n.database))
	n.name = hex.EncodeToString(hash[:namespaceBytes])
}

// Name returns the name as it is now.
func (n *Namespace) Name() string {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.name
}
