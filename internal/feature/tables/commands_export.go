package tables

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/feature/tables/export"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/internal/shell/cli"
)

// output is where an export goes: standard output, a file, or a folder.
type output struct {
	path   string
	format sheet.Format
	disk   export.Disk
}

func outputFlags(command *cobra.Command, what string) *output {
	o := &output{}
	command.Flags().StringVarP(&o.path, "output", "o", "", "the `PATH` of "+what+" (default: standard output)")
	command.Flags().Var(cli.ChoiceFlag("FORMAT", &o.format, sheet.Formats()), "format", "csv, xlsx or zip (default: by the path; csv on standard output)")
	return o
}

func (o *output) toStdout() bool { return o.path == "" || o.path == "-" }

func (o *output) isFolder() bool {
	if info, err := os.Stat(o.path); err == nil {
		return info.IsDir()
	}
	return !o.toStdout() && (strings.HasSuffix(o.path, "/") || filepath.Ext(o.path) == "" && o.format == "")
}

func (a commands) sink(o *output) (export.Sink, error) {
	named, known := sheet.FormatOf(o.path)
	switch {
	case o.toStdout() && a.JSON:
		return nil, fault.Usage.New("--json has standard output to itself: give the rows a file with --output")
	case o.toStdout():
		a.Shown = true
		return export.To(cmp.Or(o.format, sheet.CSV), func(string) (io.Writer, error) { return a.Stdout, nil }), nil
	case o.isFolder() && cmp.Or(o.format, sheet.Archive) == sheet.Archive:
		location, err := zone.Name(zone.Archives).Load() // in which a sync reads the folder's day
		return o.disk.Repository(o.path, time.Now().In(cmp.Or(location, time.UTC))), err
	case o.isFolder():
		return export.To(o.format, func(name string) (io.Writer, error) { return o.disk.Create(filepath.Join(o.path, name)) }),
			os.MkdirAll(o.path, 0o777) //nolint:gosec // as any program's output, under the umask
	case !known && o.format == "", known && cmp.Or(o.format, named) != named:
		return nil, fault.Usage.New("name the file .csv, .xlsx or .zip, as its format is, or end a folder's path with /")
	}
	return export.To(cmp.Or(o.format, named), func(string) (io.Writer, error) { return o.disk.Create(o.path) }), nil
}

// exports runs an export to an output, and says what it wrote.
func (a commands) exports(o *output, write func(export.Sink) ([]export.Exported, error)) error {
	sink, err := a.sink(o)
	if err != nil {
		return err
	}
	var result struct {
		Tables []export.Exported `json:"tables"`
		Files  []string          `json:"files"`
	}
	result.Tables, err = write(sink)
	if result.Files, err = o.disk.Finish(err); err != nil || o.toStdout() {
		return err
	}
	return a.Show(result, func(p *cli.Page) {
		for _, table := range result.Tables {
			p.Say(table.Subject+":", cli.Count(table.Rows, "rows"))
		}
		p.Text("  ", strings.Join(result.Files, "\n"))
	})
}

func (a commands) export() *cobra.Command {
	command := &cobra.Command{
		Use: "export [TABLE...|audience/NAME]", Short: "Write tables, or an audience's members, as .csv, .xlsx or archives",
		Example: `  sluice export job -o jobs.xlsx
  sluice export audience/leads > leads.csv
  sluice export -o ./repository    # all four tables, as a repository that sync reads`,
	}
	o := outputFlags(command, "a .csv, .xlsx or .zip, or of a folder")
	command.RunE = a.Connected(func(ctx context.Context, subjects []string) error {
		if len(subjects) != 1 && !o.isFolder() {
			return fault.Usage.New("a file holds one of job, company, job_tag, company_tag or audience/NAME: name it, or give --output a folder")
		}
		if len(subjects) == 0 {
			subjects = recordTypes()
		}
		return a.exports(o, func(sink export.Sink) ([]export.Exported, error) {
			return a.Exports.Export(ctx, a.Actor, sink, subjects...)
		})
	})
	return command
}
