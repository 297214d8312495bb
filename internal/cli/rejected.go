package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/archive"
	"github.com/sluice/sluice/internal/export"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pipeline"
	"github.com/sluice/sluice/internal/sheet"
	"github.com/sluice/sluice/models"
)

func (a *app) rejected() *cobra.Command {
	return family("rejected", "List, export and replay the rows that were rejected", a.rejectedList(), a.rejectedExport(), a.rejectedReplay())
}

func rejectedFlags(command *cobra.Command, filter *archive.RejectedFilter) {
	command.Flags().Var(recordType(&filter.Type), "type", "only those of this type: "+anyOf(recordTypes()))
	command.Flags().StringVar(&filter.RunID, "run", "", "only those of the files or the pipeline of the run `RUN_ID`")
}

func namesPipeline(subject string) bool {
	return strings.HasPrefix(strings.ToLower(subject), "pipeline/")
}

func (a *app) rejectedList() *cobra.Command {
	var filter archive.RejectedFilter
	command := &cobra.Command{
		Use: "list [URI_PREFIX|FILE_ID|pipeline/NAME]", Short: "List the rows that could not be stored, and why", Args: takes(0, 1),
		RunE: a.connected(func(ctx context.Context, args []string) (err error) {
			filter.File = optional(args)
			ofFiles, ofPipelines, err := a.findRejected(ctx, filter)
			if err != nil {
				return err
			}
			all := []any{} // of two shapes
			var files, pipelines [][]any
			for _, r := range ofFiles {
				all = append(all, r)
				for _, bad := range r.Causes() {
					files = append(files, []any{r.URI, r.Row, line(bad.Header), clip(line(bad.Value), valueWidth), bad.Reason})
				}
			}
			for _, r := range ofPipelines {
				all, pipelines = append(all, r), append(pipelines, []any{r.Pipeline, r.Table, clip(line(r.Key), valueWidth), r.Action, r.Reason})
			}
			defer a.noteListed("rejected rows", len(all), filter.Limit)
			return a.show(all, func(p *page) {
				p.table("URI ROW COLUMN VALUE REASON", files)
				p.table("PIPELINE TABLE KEY ACTION REASON", pipelines)
			})
		}),
	}
	a.limitFlag(command, &filter.Limit)
	rejectedFlags(command, &filter)
	return command
}

func (a *app) findRejected(ctx context.Context, filter archive.RejectedFilter) (ofFiles []models.RejectedRow, ofPipelines []pipeline.Rejected, err error) {
	if filter.RunID != "" { // so that a mistyped one is not taken for one that rejected nothing
		report, err := a.Work.Report(ctx, a.actor, filter.RunID)
		if err != nil {
			return nil, nil, err
		}
		filter.RunID = report.ID
	}
	var names []string
	if namesPipeline(filter.File) && (filter.RunID != "" || filter.Type != nil) {
		return nil, nil, fault.Usage.New("--run and --type do not narrow a pipeline's rows")
	} else if namesPipeline(filter.File) {
		names = []string{filter.File}
	} else if ofFiles, err = a.Archives.Rejected(ctx, a.actor, filter); err == nil && filter.File == "" && filter.Type == nil {
		names, err = a.Pipelines.Waiting(ctx, a.actor, filter.RunID)
	}
	for _, name := range names {
		var rows []pipeline.Rejected
		if err == nil {
			rows, err = a.Pipelines.Rejected(ctx, a.actor, name, filter.Request)
		}
		if ofPipelines = append(ofPipelines, rows...); fault.KindOf(err) == fault.Unavailable && name != filter.File {
			a.note("warning: those of pipeline/%s are left out: %s", name, a.Engine.Redact(err.Error()))
			err = nil
		}
	}
	if filter.Limit > 0 {
		ofPipelines = ofPipelines[:min(len(ofPipelines), filter.Limit-len(ofFiles))]
	}
	return ofFiles, ofPipelines, err
}

func (a *app) rejectedExport() *cobra.Command {
	var filter archive.RejectedFilter
	command := &cobra.Command{
		Use: "export [URI_PREFIX|FILE_ID]", Short: "Write files' rejected rows out, to mend and import", Args: takes(0, 1),
		Example: "  sluice rejected export --type job -o mend.xlsx\n  sluice import mend.xlsx",
	}
	o := outputFlags(command, "an .xlsx or .csv, or of a folder")
	command.RunE = a.connected(func(ctx context.Context, args []string) error {
		if filter.File = optional(args); namesPipeline(filter.File) {
			return fault.Usage.New("a pipeline's rows are not exported: mend the target or the source, and then `sluice rejected replay %s`", filter.File)
		}
		if o.isFolder() {
			o.format = cmp.Or(o.format, sheet.Workbook)
		}
		return a.exports(o, func(sink export.Sink) ([]export.Exported, error) {
			exported, err := a.Exports.Rejected(ctx, a.actor, sink, filter)
			return []export.Exported{exported}, err
		})
	})
	rejectedFlags(command, &filter)
	return command
}

func (a *app) rejectedReplay() *cobra.Command {
	command := &cobra.Command{Use: "replay [pipeline/NAME]", Short: "Offer a pipeline's rejected rows to its target again", Args: takes(0, 1)}
	return a.starts(command, func(ctx context.Context, names []string) (_ *models.Run, err error) {
		if len(names) == 0 {
			names, err = a.Pipelines.Waiting(ctx, a.actor, "")
		}
		switch {
		case err != nil:
			return nil, err
		case len(names) == 0:
			return nil, fault.NotFound.New("no pipeline has rejected rows; those of files are exported, mended and imported")
		case len(names) > 1:
			return nil, fault.Usage.New("name one of the pipelines that have rejected rows: %s", list(names))
		}
		return a.Pipelines.StartReplay(ctx, a.actor, names[0])
	})
}
