package tables

import (
	"cmp"
	"context"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/internal/core/rejected"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/exporter"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/internal/shell/cli"
)

func (a commands) rejected() *cobra.Command {
	return cli.Parent("rejected", "List, export and replay the rows that were rejected", a.rejectedList(), a.rejectedExport())
}

func rejectedFlags(command *cobra.Command, filter *archive.RejectedFilter) {
	command.Flags().Var(recordType(&filter.Type), "type", "only those of this type: "+fault.ListChoices(recordTypes()))
	command.Flags().StringVar(&filter.RunID, "run", "", "only those of the files or the pipeline of the run `RUN_ID`")
}

func (a commands) rejectedList() *cobra.Command {
	var filter archive.RejectedFilter
	command := &cobra.Command{
		Use: "list [URI_PREFIX|FILE_ID|pipeline/NAME]", Short: "List the rows that could not be stored, and why", Args: cli.TakesArgs(0, 1),
		RunE: a.Connected(func(ctx context.Context, args []string) error {
			filter.File = cli.OptionalArg(args)
			if filter.RunID != "" { // a mistyped id must not look like a run that rejected nothing
				report, err := a.Runs.Report(ctx, a.Actor, filter.RunID)
				if err != nil {
					return err
				}
				filter.RunID = report.ID
			}
			if a.Rejected.Of(filter.File) != nil && (filter.RunID != "" || filter.Type != nil) {
				return fault.Usage.New("--run and --type do not narrow a pipeline's rows")
			}
			found := rejectedRows{commands: a, filter: filter}
			if err := cli.ShowRows(a.App, "rejected rows", filter.Limit, found.all(ctx), drawRejected); err != nil || !found.incomplete {
				return err
			}
			return cli.ErrNeedsLook
		}),
	}
	a.LimitFlag(command, &filter.Limit)
	rejectedFlags(command, &filter)
	return command
}

func drawRejected(p *cli.Page, rows []paging.Cursored) {
	var files, others [][]any
	var kind string
	for _, row := range rows {
		switch r := row.(type) {
		case record.RejectedRow:
			for _, bad := range r.Causes() {
				files = append(files, []any{r.URI, r.Row, cli.OneLine(bad.Header), cli.Truncate(cli.OneLine(bad.Value), valueWidth), bad.Reason})
			}
		case rejected.Row:
			s := r.Summary()
			kind, others = s.Kind, append(others, []any{s.Resource, s.Table, cli.Truncate(cli.OneLine(s.Key), valueWidth), s.Action, s.Reason})
		}
	}
	p.Table("URI ROW COLUMN VALUE REASON", files)
	p.Table(strings.ToUpper(kind)+" TABLE KEY ACTION REASON", others)
}

// rejectedRows reads the rejected rows of files, and then those of other features, up to the filter's limit in all.
type rejectedRows struct {
	commands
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
		if source := r.Rejected.Of(r.filter.File); source != nil {
			r.ofResource(ctx, *source, r.filter.File, more)
			return
		}
		filter := r.filter
		for row, err := range paging.Rows(&filter.Request, func() ([]record.RejectedRow, error) { return r.Archives.Rejected(ctx, r.Actor, filter) }) {
			if !more(row, err) {
				return
			}
		}
		if filter.File != "" || filter.Type != nil {
			return
		}
		for _, source := range r.Rejected.All {
			names, err := source.Waiting(ctx, r.Actor, filter.RunID)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, name := range names {
				if !r.ofResource(ctx, source, name, more) {
					return
				}
			}
		}
	}
}

// ofResource lists one resource's rows, and reports whether the list goes on. A target that does not answer is skipped with a
// warning, unless the user named its resource.
func (r *rejectedRows) ofResource(ctx context.Context, source rejected.Source, name string, more func(paging.Cursored, error) bool) bool {
	request := r.filter.Request
	for row, err := range paging.Rows(&request, func() ([]rejected.Row, error) { return source.Rows(ctx, r.Actor, name, request) }) {
		if fault.KindOf(err) == fault.Unavailable && name != r.filter.File {
			r.Note("warning: rows of %s/%s are left out: %s", source.Kind, name, r.Settings.Secrets.Redactor()(err.Error()))
			r.incomplete = true
		} else if !more(row, err) {
			return false
		}
	}
	return true
}

func (a commands) rejectedExport() *cobra.Command {
	var filter archive.RejectedFilter
	command := &cobra.Command{
		Use: "export [URI_PREFIX|FILE_ID]", Short: "Write files' rejected rows out, to mend and import", Args: cli.TakesArgs(0, 1),
		Example: "  sluice rejected export --type job -o mend.xlsx\n  sluice import mend.xlsx",
	}
	o := cli.OutputFlags(command, "an .xlsx or .csv, or of a folder")
	command.RunE = a.Connected(func(ctx context.Context, args []string) error {
		if filter.File = cli.OptionalArg(args); a.Rejected.Of(filter.File) != nil {
			return fault.Usage.New("a pipeline's rows are not exported: mend the target or the source, and then `sluice rejected replay %s`", filter.File)
		}
		if o.IsFolder() {
			o.Format = cmp.Or(o.Format, sheet.Workbook)
		}
		return a.Export(o, func(sink export.Sink) ([]export.Exported, error) {
			exported, err := exporter.Rejected(ctx, a.Exports, a.Actor, sink, filter)
			return []export.Exported{exported}, err
		})
	})
	rejectedFlags(command, &filter)
	return command
}
