package graphs

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/feature/graphs/review"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/shell/cli"
	"github.com/sluice/sluice/models"
)

type commands struct {
	*cli.App
	services
}

func (a commands) add() {
	a.Add(cli.Group{Order: 70, Title: "Build a knowledge graph:"}, a.kg())
	a.Complete(cli.Completion{
		Placeholder: "GRAPH_TASK_ID",
		Query:       `select id, concat_ws(', ', tenant, extractor, source, status) from sluice.kg_task order by create_datetime desc limit 30`,
	})
}

func (a commands) kg() *cobra.Command {
	command := cli.Parent("kg", "Extract, review and publish a knowledge graph",
		a.kgExtract(), a.kgImport(), a.kgList(), a.kgShow(), a.kgCandidates(),
		a.kgDecide(review.Approve, "Approve candidates, by their ids or with --task"),
		a.kgDecide(review.Reject, "Reject candidates, by their ids or with --task; an approval is taken back"),
		a.kgDecide(review.Merge, "Merge entity candidates into another that means the same"),
		a.kgDecide(review.Reopen, "Take back the decision on candidates, so that they are pending again"),
		a.kgPublication("publish", "Put what is approved of a graph task into the graph", a.Reviews.Publish),
		a.kgPublication("rollback", "Take a graph task out of the graph, and keep its approvals", a.Reviews.Rollback),
		a.kgPublication("revoke", "Take a graph task out of the graph for good, with its approvals", a.Reviews.Revoke),
		a.kgSync("sync", "Write to the targets, now, the changes that have not reached them", a.Graphs.StartSync),
		a.kgSync("rebuild", "Write all that is published to the targets again, and delete all else there", a.Graphs.Rebuild))
	a.TenantFlag(command, "act in this tenant's knowledge graph, not in that of the tenant "+access.DefaultTenant)
	return command
}

func selectionFlags(command *cobra.Command, s *review.Selection) {
	command.Flags().Var(cli.ChoiceFlag("KIND", &s.Kind, []extraction.ElementKind{extraction.Entity, extraction.Relation}), "kind",
		"only those of this kind: entity or relation")
	command.Flags().StringVar(&s.Code, "code", "", "only those with this `CODE`")
	command.Flags().StringVar(&s.Name, "name", "", "only those with this `TEXT` in a name")
}

func (a commands) kgCandidates() *cobra.Command {
	var filter review.Filter
	command := &cobra.Command{
		Use: "candidates GRAPH_TASK_ID", Short: "List a graph task's candidates, which the first call makes of its mentions", Args: cli.TakesArgs(1, 1),
		RunE: a.Connected(func(ctx context.Context, args []string) error {
			if _, err := a.Reviews.Group(ctx, a.Actor, args[0]); err != nil {
				return err
			}
			read := func() ([]review.Candidate, error) { return a.Reviews.Candidates(ctx, a.Actor, args[0], filter) }
			return cli.ShowList(a.App, "candidates", &filter.Request, read, func(p *cli.Page, found []review.Candidate) {
				rows := make([][]any, len(found))
				for i, c := range found {
					rows[i] = []any{c.ID, cli.Status(c.Status), c.Code, c.Mentions, c.Revision, c.Title()}
				}
				p.Table("ID STATUS CODE MENTIONS REVISION NAME", rows)
			})
		}),
	}
	command.Flags().Var(cli.ChoiceFlag("STATUS", &filter.Status, review.CandidateStatuses()), "status",
		"only those that are "+fault.ListChoices(review.CandidateStatuses()))
	selectionFlags(command, &filter.Selection)
	a.LimitFlag(command, &filter.Limit)
	return command
}

func (a commands) kgDecide(verb review.Verb, short string) *cobra.Command {
	var decision review.Decision
	command := &cobra.Command{Use: string(verb) + " CANDIDATE_ID...", Short: short, Args: cli.TakesArgs(1, math.MaxInt)}
	revision := command.Flags().Int64("revision", 0, "change nothing if one of them has been decided on since revision `N`, the highest that you saw listed")
	command.RunE = a.Connected(func(ctx context.Context, args []string) error {
		decision.IDs = append(decision.IDs, args...)
		if command.Flags().Changed("revision") {
			decision.Revision = revision
		}
		decided, err := a.Reviews.Decide(ctx, a.Actor, verb, decision)
		if err != nil {
			return err
		}
		return a.Show(decided, func(p *cli.Page) { p.Line(decided.Changed, "became", cli.Status(decided.Status)) })
	})
	switch verb {
	case review.Approve, review.Reject:
		command.Flags().StringVar(&decision.ExtractionID, "task", "", "in place of ids, all that are pending in `GRAPH_TASK_ID` and pass --kind, --code and --name")
		command.Use, command.Args = string(verb)+" [CANDIDATE_ID...]", func(_ *cobra.Command, ids []string) error {
			if len(ids) == 0 && decision.ExtractionID == "" {
				return errors.New("name candidates, or a graph task with --task")
			}
			return nil
		}
		selectionFlags(command, &decision.Selection)
	case review.Merge:
		command.Flags().StringVar(&decision.Into, "into", "", "the `CANDIDATE_ID` that they mean")
		command.Use += " --into CANDIDATE_ID"
		cobra.CheckErr(command.MarkFlagRequired("into"))
	}
	return command
}

func (a commands) kgPublication(name, short string, change func(context.Context, access.Actor, string, review.Options) (*review.Impact, error)) *cobra.Command {
	command := &cobra.Command{Use: name + " GRAPH_TASK_ID", Short: short, Args: cli.TakesArgs(1, 1)}
	var options review.Options
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "only show the impact, and change nothing")
	command.Flags().StringVar(&options.Digest, "digest", "", "change nothing unless the impact is that of the dry run with this `DIGEST`")
	return a.Enqueues(command, func(ctx context.Context, args []string) error {
		impact, err := change(ctx, a.Actor, args[0], options)
		if err != nil {
			return err
		}
		err = a.Show(impact, func(p *cli.Page) {
			if impact.DryRun {
				p.Line("A dry run: nothing has changed.")
			}
			p.Field("nodes", impact.Nodes.String())
			p.Field("edges", impact.Edges.String())
			p.Field("left out", cli.JoinAmounts(cli.Count(impact.Pending, "pending")))
			if impact.DryRun {
				p.Field("digest", impact.Digest)
			}
			for _, reason := range impact.Reasons {
				p.Field("blocked", reason.Message)
			}
		})
		if err == nil && impact.Blocked {
			return cli.ErrNeedsLook
		}
		if err != nil || impact.RunID == "" {
			return err
		}
		if !a.JSON {
			a.Note("That is recorded. The run %s takes it to the target.", impact.RunID)
		}
		return a.awaitSync(ctx, impact.RunID)
	})
}

func (a commands) kgSync(name, short string, start func(context.Context, access.Actor) ([]graph.Started, error)) *cobra.Command {
	return a.Enqueues(&cobra.Command{Use: name, Short: short, Args: cli.TakesArgs(0, 0)}, func(ctx context.Context, _ []string) error {
		started, err := start(ctx, a.Actor)
		for _, sync := range started {
			err = cmp.Or(err, a.awaitSync(ctx, sync.RunID))
		}
		if err != nil {
			return err
		}
		states, err := a.Graphs.States(ctx, a.Actor)
		if err != nil {
			return err
		}
		return a.Show(started, func(p *cli.Page) {
			rows := make([][]any, len(states))
			for i, s := range states {
				rows[i] = []any{s.ID, s.Nodes, s.Edges, s.Pending, s.Failed}
			}
			p.Table("GRAPH NODES EDGES PENDING FAILED", rows)
		})
	})
}

func (a commands) awaitSync(ctx context.Context, runID string) error {
	owner := a.Actor
	owner.Tenant = "" // runs belong to the installation, not to a tenant
	report, err := a.Runs.Report(ctx, owner, runID)
	if err != nil {
		return err
	}
	if a.Detach {
		return a.WarnOfObstacles(ctx, runID, map[string]bool{})
	}
	run, err := a.WatchRun(ctx, runID, report.Resource)
	if err == nil && run.Status != models.RunSucceeded {
		a.Note("The sync ended as %s (`sluice runs show %s`). Nothing is lost: `sluice kg sync` goes on with it.", run.Status, runID)
		return a.RunError(run)
	}
	return err
}
