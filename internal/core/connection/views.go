package connection

import (
	"context"

	"github.com/sluice/sluice/internal/platform/fault"
)

// viewsDigest changes whenever a view is created, replaced or dropped. A view's query is a row of pg_rewrite, and the
// rows from 16384 on are not PostgreSQL's own.
const viewsDigest = `
	select coalesce(pg_catalog.sum(pg_catalog.hashtextextended(xmin::text, oid::int8)), 0)::text from pg_catalog.pg_rewrite where oid >= 16384`

// ErrViewsChanged says that a page's rows must be discarded, because the views changed while they were being checked.
// The page can be read again at once.
var ErrViewsChanged = fault.Unavailable.New("the database's views keep changing: try again")

// Read reads a page, and checks the role again if the views have changed.
//
// A view keeps its grants when it is replaced, so a view that the role may read can start to show a private table at any moment. Checking the
// role's rights takes too long to do for each page. So each page also selects the digest of the views that it was read through, and the rights
// are checked again only if that digest is new.
func (o *OwnDatabase) Read(ctx context.Context, page Page, each func([]byte)) error {
	// The transaction still locks the views that it has read, so this is the digest of those very views.
	seen, err := o.readThen(ctx, page, each, viewsDigest)
	if err == nil {
		return o.check(ctx, seen)
	}
	if CauseOf(err) == Rights {
		// If the same query succeeds later, somebody has granted the role a right, which it may not be allowed to have.
		o.checked.Store(nil)
	}
	return err
}

// check refuses rows that were read through views with the digest seen, if the role could reach too much through those views.
func (o *OwnDatabase) check(ctx context.Context, seen string) error {
	passed := func() bool {
		checked := o.checked.Load()
		return checked != nil && *checked == seen
	}
	if passed() {
		return nil
	}
	o.checking.Lock()
	defer o.checking.Unlock()
	if passed() {
		return nil
	}
	// A grant that was checked against the earlier views must commit first, or this check would miss it.
	if _, err := o.service.DB.ExecContext(ctx, `select pg_advisory_xact_lock_shared(`+grantsLock+`)`); err != nil {
		return err
	}
	if err := checkRights(ctx, o.service.DB.DB, o.role); err != nil {
		return err
	}
	var now string
	if err := o.service.DB.NewRaw(viewsDigest).Scan(ctx, &now); err != nil {
		return err
	}
	if now != seen {
		return ErrViewsChanged
	}
	o.checked.Store(&seen)
	return nil
}
