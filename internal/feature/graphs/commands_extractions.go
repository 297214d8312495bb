package graphs

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/localfile"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/shell/cli"
)

const extractionPollInterval = 200 * time.Millisecond

func (a commands) kgExtract() *cobra.Command {
	var request extraction.Request
	command := &cobra.Command{
		Use: "extract EXTRACTOR", Short: "Create a graph task, start it, and wait until a running server has its results", Args: cli.TakesArgs(1, 1),
		Example: `  sluice kg extract postings --input '{"search": "Go"}'`,
	}
	input := command.Flags().String("input", "", "any `JSON` value, for the extractor")
	command.Flags().StringSliceVar(&request.EntityCodes, "entity-codes", nil, "only entities with these `CODE,...` (default: all of the extractor's)")
	command.Flags().StringSliceVar(&request.RelationCodes, "relation-codes", nil, "only relations with these `CODE,...` (default: all of the extractor's)")
	return a.Enqueues(command, func(ctx context.Context, args []string) error {
		if request.Extractor = args[0]; *input != "" {
			if err := json.Unmarshal([]byte(*input), &request.Input); err != nil {
				return fault.Usage.New("--input is not JSON: %w", err)
			}
		}
		e, err := a.Extractions.Create(ctx, a.Actor, request)
		if err == nil {
			e, err = a.Extractions.Start(ctx, a.Actor, e.ID, "http://"+cli.DefaultAddress)
		}
		if err == nil && !a.Detach {
			e, err = a.awaitResults(ctx, e)
		}
		if err == nil {
			err = a.Show(e, func(p *cli.Page) { drawExtraction(p, e) })
		}
		switch {
		case err != nil || a.Detach:
			return err
		case e.Abandoned():
			a.Note("The extractor fell silent before its last results.")
		case e.Complete && e.Mentions == 0:
			a.Note("warning: the extractor found nothing")
			return nil
		case e.Complete:
			a.Note("Next: `sluice kg candidates %s`", e.ID)
			return nil
		}
		return cli.ErrFailed
	})
}

func (a commands) awaitResults(ctx context.Context, e *extraction.Extraction) (_ *extraction.Extraction, err error) {
	a.Note("Waiting for the results of %s, which needs `sluice up`, or a server and a worker. Ctrl-C ends only the wait.", e.ID)
	poll := time.NewTicker(extractionPollInterval)
	defer poll.Stop()
	for err == nil && !e.Complete && !e.Abandoned() && e.Status != extraction.Failed && e.Status != extraction.Revoked {
		<-poll.C
		e, err = a.Extractions.Get(ctx, a.Actor, e.ID)
	}
	return e, err
}

func (a commands) kgImport() *cobra.Command {
	var file extraction.Import
	command := &cobra.Command{
		Use: "import FILE", Short: "Create a finished graph task from a file of records: a JSON list, or one a line", Args: cli.TakesArgs(1, 1),
		Example: "  sluice kg import records.jsonl --extractor postings",
		RunE: a.Connected(func(ctx context.Context, args []string) error {
			content, err := localfile.Read(args[0])
			if err != nil {
				return err
			}
			defer content.Close()
			file.Name, file.Content = args[0], content
			e, err := a.Extractions.Import(ctx, a.Actor, file)
			if err != nil {
				return err
			}
			defer a.Note("Next: `sluice kg candidates %s`", e.ID)
			return a.Show(e, func(p *cli.Page) { drawExtraction(p, e) })
		}),
	}
	command.Flags().StringVar(&file.Extractor, "extractor", "",
		"take the codes and the target from this `EXTRACTOR` (default: the file's codes, and Sluice's own database)")
	return command
}

func drawExtraction(p *cli.Page, e *extraction.Extraction) {
	p.Line(e.ID, cli.Status(e.Status))
	p.Field("from", cmp.Or(e.Source, e.Extractor))
	p.Field("graph", e.Graph)
	p.Field("codes", strings.Join(append(e.EntityCodes, e.RelationCodes...), ", "))
	p.Field("mentions", cli.JoinAmounts(cli.Count(e.Mentions-e.Invalid, "active"), cli.Count(e.Invalid, "outside the schema")))
	p.Field("error", e.Error)
}

func (a commands) kgList() *cobra.Command {
	var filter extraction.Filter
	command := &cobra.Command{
		Use: "list", Short: "List the graph tasks, the newest first", Args: cli.TakesArgs(0, 0),
		RunE: a.Connected(func(ctx context.Context, _ []string) error {
			read := func() ([]extraction.Extraction, error) { return a.Extractions.List(ctx, a.Actor, filter) }
			return cli.ShowList(a.App, "graph tasks", &filter.Request, read, func(p *cli.Page, found []extraction.Extraction) {
				rows := make([][]any, len(found))
				for i, e := range found {
					rows[i] = []any{e.ID, cmp.Or(e.Source, e.Extractor), cli.Status(e.Status), e.Mentions, e.Created, e.Published}
				}
				p.Table("ID FROM STATUS MENTIONS CREATED PUBLISHED", rows)
			})
		}),
	}
	command.Flags().Var(cli.ChoiceFlag("STATUS", &filter.Status, extraction.Statuses()), "status", "only those that are "+fault.ListChoices(extraction.Statuses()))
	a.LimitFlag(command, &filter.Limit)
	return command
}

func (a commands) kgShow() *cobra.Command {
	return &cobra.Command{
		Use: "show GRAPH_TASK_ID", Short: "Show a graph task, and how far its review has come", Args: cli.TakesArgs(1, 1),
		RunE: a.Connected(func(ctx context.Context, args []string) error {
			report, err := a.Reviews.Report(ctx, a.Actor, args[0])
			if err != nil {
				return err
			}
			return a.Show(report, func(p *cli.Page) {
				drawExtraction(p, &report.Extraction)
				c := report.Candidates
				p.Field("review", cli.JoinAmounts(cli.Count(c.Pending, "pending"), cli.Count(c.Approved, "approved"), cli.Count(c.Rejected, "rejected"),
					cli.Count(c.Merged, "merged"), cli.Count(c.Published, "published")))
			})
		}),
	}
}
