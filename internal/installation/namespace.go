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

// Connected notes which database a new connection has reached. After a major upgrade of PostgreSQL that is another one
// than before. A process that outlives the upgrade must then move to the name that new processes use, or each limit
// would have two logs.
func (n *Namespace) Connected(ctx context.Context, conn *pgx.Conn) error {
	var database string
	err := conn.QueryRow(ctx, `
		select system_identifier || '/' || oid from pg_control_system(), pg_database where datname = current_database()`).Scan(&database)
	if err != nil {
		return fmt.Errorf("identify the database, for which Sluice's user must be able to execute pg_control_system(): %w", err)
	}
	n.change(&n.database, database)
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
