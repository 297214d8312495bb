package connection

import (
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/zone"
)

// Session is a connection that is used once, so that nothing which users' SQL sets there reaches other work.
type Session struct{ *pgconn.PgConn }

// Session opens one on a Connection or, for "", as the users' role. Its dates are in that zone. onNotice may be nil.
func (s *Service) Session(ctx context.Context, resources bun.IDB, name string, in zone.Name, onNotice pgconn.NoticeHandler) (Session, error) {
	pool, err := s.Postgres(ctx, resources, name)
	if err != nil {
		return Session{}, err
	}
	config := pool.Config().ConnConfig.Config.Copy()
	config.OnNotice = onNotice
	config.RuntimeParams["timezone"], config.RuntimeParams["datestyle"] = string(cmp.Or(in, zone.Default)), "ISO"
	config.RuntimeParams["standard_conforming_strings"] = "on" // as statements were split
	conn, err := pgconn.ConnectConfig(ctx, config)
	return Session{conn}, err
}

// End closes it, which rolls back what has not been committed.
func (s Session) End(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	_ = s.Close(ctx) // the socket is closed whatever comes of it
}

// Passing reports whether an error of that code may be gone on the next try.
func Passing(code string) bool {
	return pgerrcode.IsConnectionException(code) || pgerrcode.IsTransactionRollback(code) || pgerrcode.IsInsufficientResources(code) ||
		pgerrcode.IsOperatorIntervention(code) || code == pgerrcode.LockNotAvailable || code == pgerrcode.ReadOnlySQLTransaction
}

// Blame marks as fault.Invalid the errors that are the statement's own, and would come again.
func Blame(err error) error {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && !Passing(failure.Code) {
		return fault.Invalid.New("%w", err)
	}
	return err
}
