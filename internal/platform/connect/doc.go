// Package connect opens PostgreSQL, MySQL, Redis and HTTP by URL. Its errors may name a server, and never its password.
//
// Every pool is bounded. The Pool on Sluice's own database is divided into shares, so that no kind of work can take the
// connections of another. Supervise makes connections follow a failover and work behind PgBouncer.
//
// There is one PostgreSQL driver, pgx, which is used at four levels:
//
//   - bun, on a Pool, for Sluice's own tables and for handlers' transactions. Use this unless one of the others is needed.
//   - The pgx.Conn under such a connection (see Pgx), for COPY, batches and prepared statements in the same transaction.
//     A pipeline has a pgx.Conn of its own to its target, because it keeps state in that session.
//   - pgxpool for users' SQL and users' databases, which have other roles and servers, and no models.
//   - pgconn where the protocol itself is needed: replication, scripts of several statements, and the failover monitor.
package connect
