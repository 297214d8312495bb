package resource

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

// Opened is the resource that an editor shows, as it was when the editor was opened. It is zero for a new resource.
type Opened struct {
	// Ref is kind/name.
	Ref     string
	Version int
	// Deleted says that it was in the recycle bin.
	Deleted bool
}

// OpenedAt returns the state of a resource.
func OpenedAt(r *models.Resource) Opened { return Opened{r.Ref(), r.Version, !r.Deleted.IsZero()} }

// Is reports whether ref names the same resource.
func (o Opened) Is(ref string) bool { return strings.EqualFold(o.Ref, ref) }

// OverwriteError refuses a save that would replace a resource, or a version, that its editor did not show.
type OverwriteError struct {
	// Current is what would be replaced.
	Current Opened
}

func (e *OverwriteError) Error() string {
	return fmt.Sprintf("nothing was saved, since that would replace version %d of %s: open it first", e.Current.Version, e.Current.Ref)
}

// ApplyEdit is Apply for an editor. The file may create resources, and may change the one that was opened if nobody else
// has done so since. Anything else is an OverwriteError.
func (s *Store) ApplyEdit(ctx context.Context, actor access.Actor, opened Opened, file File) ([]Changed, error) {
	return s.apply(ctx, actor, "resource.apply", opened.refuseOverwrite, file)
}

func (o Opened) refuseOverwrite(ctx context.Context, tx bun.IDB, doc *document) error {
	stored := &models.Resource{}
	err := tx.NewSelect().Model(stored).ExcludeColumn("spec").Where("key = ?", doc.key()).Scan(ctx)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	if current := OpenedAt(stored); !o.Is(current.Ref) || current.Version != o.Version || current.Deleted != o.Deleted {
		return fault.Conflict.New("%w", &OverwriteError{current})
	}
	return nil
}
