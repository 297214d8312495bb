package cli

import (
	"cmp"
	"context"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/export"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/internal/platform/sheet"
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
		RunE: a.connected(func(ctx context.Context, args []string) error {
			filter.File = optional(args)
			if filter.RunID != "" { // so that a mistyped one is not taken for one that rejected nothing
				report, err := a.Work.Report(ctx, a.actor, filter.RunID)
				if err != nil {
					return err
				}
				filter.RunID = report.ID
			}
			if namesPipeline(filter.File) && (filter.RunID != "" || filter.Type != nil) {
				return fault.Usage.New("--run and --type do not narrow a pipeline's rows")
			}
			found := rejectedRows{app: a, filter: filter}
			if err := showRows(a, "rejected rows", filter.Limit, found.all(ctx), (*page).rejected); err != nil || !found.incomplete {
				return err
			}
			return errNeedsLook
		}),
	}
	a.limitFlag(command, &filter.Limit)
	rejectedFlags(command, &filter)
	return command
}

func (p *page) rejected(rows []paging.Cursored) {
	var files, pipelines [][]any
	for _, row := range rows {
		switch r := row.(type) {
		case models.RejectedRow:
			for _, bad := range r.Causes() {
				files = append(files, []any{r.URI, r.Row, line(bad.Header), clip(line(bad.Value), valueWidth), bad.Reason})
			}
		case pipeline.Rejected:
			pipelines = append(pipelines, []any{r.Pipeline, r.Table, clip(line(r.Key), valueWidth), r.Action, r.Reason})
		}
	}
	p.table("URI ROW COLUMN VALUE REASON", files)
	p.table("PIPELINE TABLE KEY ACTION REASON", pipelines)
}

// rejectedRows reads the rejected rows of files, and then those of pipelines, up to the filter's limit in all.
type rejectedRows struct {
	*app
	filter archive.RejectedFilter

	listed     int
	incomplete bool // a pipeline's target did not answer
}

func (r *rejectedRows) all(ctx context.Context) iter.Seq2[paging.Cursored, error] {
	return func(yield func(paging.Cursored, error) bool) {
		more := func(row paging.Cursored, err error) bool {
			r.listed++
			return yield(row, err) && err == nil && r.listed != r.filter.Limit
		}
		if namesPipeline(r.filter.File) {
			r.ofPipeline(ctx, r.filter.File, more)
			return
		}
		filter := r.filter
		for row, err := range paging.Rows(&filter.Request, func() ([]models.RejectedRow, error) { return r.Archives.Rejected(ctx, r.actor, filter) }) {
			if !more(row, err) {
				return
			}
		}
		if filter.File != "" || filter.Type != nil {
			return
		}
		names, err := r.Pipelines.Waiting(ctx, r.actor, filter.RunID)
		if err != nil {
			yield(nil, err)
			return
		}
		for _, name := range names {
			if !r.ofPipeline(ctx, name, more) {
				return
			}
		}
	}
}

// ofPipeline reports whether the list goes on. Unless the user named the pipeline, it goes on past a target that does not answer.
func (r *rejectedRows) ofPipeline(ctx context.Context, name string, more func(paging.Cursored, error) bool) bool {
	request := r.filter.Request
	for row, err := range paging.Rows(&request, func() ([]pipeline.Rejected, error) { return r.Pipelines.Rejected(ctx, r.actor, name, request) }) {
		if fault.KindOf(err) == fault.Unavailable && name != r.filter.File {
			r.note("warning: rows of pipeline/%s are left out: %s", name, r.Engine.Redact(err.Error()))
			r.incomplete = true
		} else if !more(row, err) {
			return false
		}
	}
	return true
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
