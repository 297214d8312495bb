package console

import (
	"errors"
	"io"
	"net/http"

	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/models"
)

func filesPage(v *visit) error {
	files, err := v.Archives.List(v.ctx, v.actor, archive.Filter{Prefix: v.form("prefix"), State: models.ArchiveState(v.form("state")), Request: v.page()})
	if err != nil {
		return err
	}
	return v.show("files", v.pages.say("Files"), struct {
		list[models.Archive]
		States []models.ArchiveState
		Types  []*record.Type
	}{listOf(v, files), models.ArchiveStates(), record.Types()})
}

// upload imports the file of a form that once has read.
func upload(v *visit) error {
	file, header, err := v.r.FormFile("file")
	if errors.Is(err, http.ErrMissingFile) {
		return fault.Usage.New("%s", v.pages.say("Choose a file first."))
	} else if err != nil {
		return fault.Usage.New("the upload does not read: %w", err)
	}
	defer file.Close()
	request := archive.Import{
		Name: header.Filename, Content: io.NewSectionReader(file, 0, header.Size), Contributor: v.actor.Name, Options: archive.DefaultOptions(),
	}
	request.ReadOptions = record.ReadOptions{
		Encoding: sheet.Encoding(v.form("encoding")), Sheet: v.form("sheet"),
		Dates: record.DateOrder(v.form("dates")), Decimal: record.DecimalMark(v.form("decimal")),
	}
	if name := v.form("type"); name != "" {
		if request.Type, err = record.Named(name); err != nil {
			return fault.Usage.New("%w", err)
		}
	}
	return v.follow(v.Archives.Import(v.ctx, v.actor, request))
}

func mergeAgain(v *visit) error {
	return v.follow(v.Archives.Merge(v.ctx, v.actor, v.form("uri"), nil))
}

func impactPage(v *visit) error {
	impact, err := v.Archives.Impact(v.ctx, v.actor, v.form("prefix"))
	if err != nil {
		return err
	}
	return v.show("retract", v.pages.say("Retract"), impact)
}

func retract(v *visit) error { return v.follow(v.Archives.Retract(v.ctx, v.actor, v.form("prefix"))) }
