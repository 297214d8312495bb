package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
)

// Output is where an export goes: standard output, a file, or a folder.
type Output struct {
	path   string
	Format sheet.Format
	disk   export.Disk
}

// OutputFlags adds --output and --format. what describes the path.
func OutputFlags(command *cobra.Command, what string) *Output {
	o := &Output{}
	command.Flags().StringVarP(&o.path, "output", "o", "", "the `PATH` of "+what+" (default: standard output)")
	command.Flags().Var(ChoiceFlag("FORMAT", &o.Format, sheet.Formats()), "format", "csv, xlsx or zip (default: by the path; csv on standard output)")
	return o
}

func (o *Output) isStdout() bool { return o.path == "" || o.path == "-" }

// IsFolder reports whether the path names a folder, which need not exist yet.
func (o *Output) IsFolder() bool {
	if info, err := os.Stat(o.path); err == nil {
		return info.IsDir()
	}
	return !o.isStdout() && (strings.HasSuffix(o.path, "/") || filepath.Ext(o.path) == "" && o.Format == "")
}

func (a *App) sink(o *Output) (export.Sink, error) {
	named, known := sheet.FormatOf(o.path)
	switch {
	case o.isStdout() && a.JSON:
		return nil, fault.Usage.New("--json has standard output to itself: give the rows a file with --output")
	case o.isStdout():
		a.Shown = true
		return export.To(cmp.Or(o.Format, sheet.CSV), func(string) (io.Writer, error) { return a.Stdout, nil }), nil
	case o.IsFolder() && cmp.Or(o.Format, sheet.Archive) == sheet.Archive:
		return o.disk.Repository(o.path, time.Now()), nil
	case o.IsFolder():
		return export.To(o.Format, func(name string) (io.Writer, error) { return o.disk.Create(filepath.Join(o.path, name)) }),
			os.MkdirAll(o.path, 0o777) //nolint:gosec // as any program's output, under the umask
	case !known && o.Format == "", known && cmp.Or(o.Format, named) != named:
		return nil, fault.Usage.New("name the file .csv, .xlsx or .zip, as its format is, or end a folder's path with /")
	}
	return export.To(cmp.Or(o.Format, named), func(string) (io.Writer, error) { return o.disk.Create(o.path) }), nil
}

// Export runs an export to an output, and says what it wrote.
func (a *App) Export(o *Output, write func(export.Sink) ([]export.Exported, error)) error {
	sink, err := a.sink(o)
	if err != nil {
		return err
	}
	var result struct {
		Tables []export.Exported `json:"tables"`
		Files  []string          `json:"files"`
	}
	result.Tables, err = write(sink)
	if result.Files, err = o.disk.Finish(err); err != nil || o.isStdout() {
		return err
	}
	return a.Show(result, func(p *Page) {
		for _, table := range result.Tables {
			p.Line(table.Subject+":", Count(table.Rows, "rows"))
		}
		p.Text("  ", strings.Join(result.Files, "\n"))
	})
}

// ExportCommands adds the command that exports tables and the other subjects.
func ExportCommands(a *App, exports *export.Service) {
	a.Add(ExplainGroup, a.export(exports))
}

func (a *App) export(exports *export.Service) *cobra.Command {
	command := &cobra.Command{
		Use: "export [TABLE...|audience/NAME]", Short: "Write tables, or an audience's members, as .csv, .xlsx or archives",
		Example: `  sluice export job -o jobs.xlsx
  sluice export audience/leads > leads.csv
  sluice export -o ./repository    # all four tables, as a repository that sync reads`,
	}
	o := OutputFlags(command, "a .csv, .xlsx or .zip, or of a folder")
	command.RunE = a.Connected(func(ctx context.Context, subjects []string) error {
		tables, forms := exports.Subjects()
		if len(subjects) != 1 && !o.IsFolder() {
			return fault.Usage.New("a file holds one of %s: name it, or give --output a folder", fault.ListChoices(slices.Concat(tables, forms)))
		}
		if len(subjects) == 0 {
			subjects = tables
		}
		return a.Export(o, func(sink export.Sink) ([]export.Exported, error) {
			return exports.Export(ctx, a.Actor, sink, subjects...)
		})
	})
	return command
}
