package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

const extractionPoll = 200 * time.Millisecond

func (a *app) kgExtract() *cobra.Command {
	var request extraction.Request
	command := &cobra.Command{
		Use: "extract EXTRACTOR", Short: "Create a graph task, start it, and wait until a running server has its results", Args: takes(1, 1),
		Example: `  sluice kg extract postings --input '{"search": "Go"}'`,
	}
	input := command.Flags().String("input", "", "any `JSON` value, for the extractor")
	command.Flags().StringSliceVar(&request.EntityCodes, "entity-codes", nil, "only entities with these `CODE,...` (default: all of the extractor's)")
	command.Flags().StringSliceVar(&request.RelationCodes, "relation-codes", nil, "only relations with these `CODE,...` (default: all of the extractor's)")
	return a.enqueues(command, func(ctx context.Context, args []string) error {
		if request.Extractor = args[0]; *input != "" {
			if err := json.Unmarshal([]byte(*input), &request.Input); err != nil {
				return fault.Usage.New("--input is not JSON: %w", err)
			}
		}
		e, err := a.Extractions.Create(ctx, a.actor, request)
		if err == nil {
			e, err = a.Extractions.Start(ctx, a.actor, e.ID, "http://"+loopback)
		}
		if err == nil && !a.detach {
			e, err = a.awaitResults(ctx, e)
		}
		if err == nil {
			err = a.show(e, func(p *page) { p.extraction(e) })
		}
		switch {
		case err != nil || a.detach:
			return err
		case e.Abandoned():
			a.note("The extractor fell silent before its last results.")
		case e.Complete && e.Mentions == 0:
			a.note("warning: the extractor found nothing")
			return nil
		case e.Complete:
			a.note("Next: `sluice kg candidates %s`", e.ID)
			return nil
		}
		return errFailed
	})
}

func (a *app) awaitResults(ctx context.Context, e *models.Extraction) (_ *models.Extraction, err error) {
	a.note("Waiting for the results of %s, which needs `sluice up`, or a server and a worker. Ctrl-C ends only the wait.", e.ID)
	poll := time.NewTicker(extractionPoll)
	defer poll.Stop()
	for err == nil && !e.Complete && !e.Abandoned() && e.Status != models.ExtractionFailed && e.Status != models.ExtractionRevoked {
		<-poll.C
		e, err = a.Extractions.Get(ctx, a.actor, e.ID)
	}
	return e, err
}

func (a *app) kgImport() *cobra.Command {
	var file extraction.Import
	command := &cobra.Command{
		Use: "import FILE", Short: "Create a finished graph task from a file of records: a JSON list, or one a line", Args: takes(1, 1),
		Example: "  sluice kg import records.jsonl --extractor postings",
		RunE: a.connected(func(ctx context.Context, args []string) error {
			content, err := source.ReadFile(args[0])
			if err != nil {
				return err
			}
			defer content.Close()
			file.Name, file.Content = args[0], content
			e, err := a.Extractions.Import(ctx, a.actor, file)
			if err != nil {
				return err
			}
			defer a.note("Next: `sluice kg candidates %s`", e.ID)
			return a.show(e, func(p *page) { p.extraction(e) })
		}),
	}
	command.Flags().StringVar(&file.Extractor, "extractor", "",
		"take the codes and the target from this `EXTRACTOR` (default: the file's codes, and Sluice's own database)")
	return command
}

func (p *page) extraction(e *models.Extraction) {
	p.say(e.ID, state(e.Status))
	p.field("from", cmp.Or(e.Source, e.Extractor))
	p.field("graph", e.Graph)
	p.field("codes", strings.Join(append(e.EntityCodes, e.RelationCodes...), ", "))
	p.field("mentions", amounts(amount{e.Mentions - e.Invalid, "active"}, amount{e.Invalid, "outside the schema"}))
	p.field("error", e.Error)
}

func (a *app) kgList() *cobra.Command {
	var filter extraction.Filter
	command := &cobra.Command{
		Use: "list", Short: "List the graph tasks, the newest first", Args: takes(0, 0),
		RunE: a.connected(func(ctx context.Context, _ []string) error {
			read := func() ([]models.Extraction, error) { return a.Extractions.List(ctx, a.actor, filter) }
			return showList(a, "graph tasks", &filter.Request, read, func(p *page, found []models.Extraction) {
				rows := make([][]any, len(found))
				for i, e := range found {
					rows[i] = []any{e.ID, cmp.Or(e.Source, e.Extractor), state(e.Status), e.Mentions, e.Created, e.Published}
				}
				p.table("ID FROM STATUS MENTIONS CREATED PUBLISHED", rows)
			})
		}),
	}
	command.Flags().Var(oneOf("STATUS", &filter.Status, models.ExtractionStatuses()), "status", "only those that are "+anyOf(models.ExtractionStatuses()))
	a.limitFlag(command, &filter.Limit)
	return command
}

func (a *app) kgShow() *cobra.Command {
	return &cobra.Command{
		Use: "show GRAPH_TASK_ID", Short: "Show a graph task, and how far its review has come", Args: takes(1, 1),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			report, err := a.Reviews.Report(ctx, a.actor, args[0])
			if err != nil {
				return err
			}
			return a.show(report, func(p *page) {
				p.extraction(&report.Extraction)
				c := report.Candidates
				p.field("review", amounts(amount{c.Pending, "pending"}, amount{c.Approved, "approved"}, amount{c.Rejected, "rejected"},
					amount{c.Merged, "merged"}, amount{c.Published, "published"}))
			})
		}),
	}
}
