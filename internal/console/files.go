package console

import (
	"bytes"
	"errors"
	"io"

	"github.com/sluice/sluice/internal/archive"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/record"
	"github.com/sluice/sluice/internal/sheet"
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

func upload(v *visit) error {
	request := archive.Import{Contributor: v.actor.Name, Options: archive.DefaultOptions()}
	if err := readUpload(v, &request); err != nil {
		return fault.Usage.New("the upload does not read: %w", err)
	}
	if request.Name == "" {
		return fault.Usage.New("%s", v.pages.say("Choose a file first."))
	}
	return v.follow(v.Archives.Import(v.ctx, v.actor, request))
}

// readUpload takes the parts as they come, so that no copy of the file goes to disk.
func readUpload(v *visit, into *archive.Import) error {
	parts, err := v.r.MultipartReader()
	if err != nil {
		return err
	}
	for {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		content, err := io.ReadAll(part)
		switch field := string(content[:min(len(content), smallForm)]); {
		case err != nil:
		case part.FormName() == "file":
			into.Name, into.Content = part.FileName(), bytes.NewReader(content)
		case part.FormName() == "encoding":
			into.Encoding = sheet.Encoding(field)
		case part.FormName() == "sheet":
			into.Sheet = field
		case part.FormName() == "dates":
			into.Dates = record.DateOrder(field)
		case part.FormName() == "decimal":
			into.Decimal = record.DecimalMark(field)
		case part.FormName() == "type" && len(content) > 0:
			into.Type, err = record.Named(field)
		}
		if err != nil {
			return err
		}
	}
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
