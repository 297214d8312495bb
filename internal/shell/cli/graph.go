package cli

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/feature/graphs/review"
	"github.com/sluice/sluice/models"
)

func (a *app) kg() *cobra.Command {
	command := family("kg", "Extract, review and publish a knowledge graph",
		a.kgExtract(), a.kgImport(), a.kgList(), a.kgShow(), a.kgCandidates(),
		a.kgDecide(review.Approve, "Approve candidates, by their ids or with --task"),
		a.kgDecide(review.Reject, "Reject candidates, by their ids or with --task; an approval is taken back"),
		a.kgDecide(review.Merge, "Merge entity candidates into another that means the same"),
		a.kgDecide(review.Reopen, "Take back the decision on candidates, so that they are pending again"),
		a.kgMove("publish", "Put what is approved of a graph task into the graph", (*review.Service).Publish),
		a.kgMove("rollback", "Take a graph task out of the graph, and keep its approvals", (*review.Service).Rollback),
		a.kgMove("revoke", "Take a graph task out of the graph for good, with its approvals", (*review.Service).Revoke),
		a.kgSync("sync", "Write to the targets, now, the changes that have not reached them", (*graph.Service).StartSync),
		a.kgSync("rebuild", "Write all that is published to the targets again, and delete all else there", (*graph.Service).Rebuild))
	a.tenantFlag(command, "act in this tenant's knowledge graph, not in that of the tenant "+access.DefaultTenant)
	return command
}

func (a *app) tenantFlag(command *cobra.Command, usage string) {
	command.PersistentFlags().Var(text("NAME", &a.actor.Tenant), "tenant", usage)
}

func selectionFlags(command *cobra.Command, s *review.Selection) {
	command.Flags().Var(oneOf("KIND", &s.Kind, []models.ElementKind{models.Entity, models.Relation}), "kind", "only those of this kind: entity or relation")
	command.Flags().StringVar(&s.Code, "code", "", "only those with this `CODE`")
	command.Flags().StringVar(&s.Name, "name", "", "only those with this `TEXT` in a name")
}

func (a *app) kgCandidates() *cobra.Command {
	var filter review.Filter
	command := &cobra.Command{
		Use: "candidates GRAPH_TASK_ID", Short: "List a graph task's candidates, which the first call makes of its mentions", Args: takes(1, 1),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			if _, err := a.Reviews.Group(ctx, a.actor, args[0]); err != nil {
				return err
			}
			read := func() ([]models.Candidate, error) { return a.Reviews.Candidates(ctx, a.actor, args[0], filter) }
			return showList(a, "candidates", &filter.Request, read, func(p *page, found []models.Candidate) {
				rows := make([][]any, len(found))
				for i, c := range found {
					rows[i] = []any{c.ID, state(c.Status), c.Code, c.Mentions, c.Revision, c.Title()}
				}
				p.table("ID STATUS CODE MENTIONS REVISION NAME", rows)
			})
		}),
	}
	command.Flags().Var(oneOf("STATUS", &filter.Status, models.CandidateStatuses()), "status", "only those that are "+anyOf(models.CandidateStatuses()))
	selectionFlags(command, &filter.Selection)
	a.limitFlag(command, &filter.Limit)
	return command
}

func (a *app) kgDecide(verb review.Verb, short string) *cobra.Command {
	var decision review.Decision
	command := &cobra.Command{Use: string(verb) + " CANDIDATE_ID...", Short: short, Args: takes(1, math.MaxInt)}
	revision := command.Flags().Int64("revision", 0, "change nothing if one of them has been decided on since revision `N`, the highest that you saw listed")
	command.RunE = a.connected(func(ctx context.Context, args []string) error {
		decision.IDs = append(decision.IDs, args...)
		if command.Flags().Changed("revision") {
			decision.Revision = revision
		}
		decided, err := a.Reviews.Decide(ctx, a.actor, verb, decision)
		if err != nil {
			return err
		}
		return a.show(decided, func(p *page) { p.say(decided.Changed, "became", state(decided.Status)) })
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

func (a *app) kgMove(name, short string, move func(*review.Service, context.Context, access.Actor, string, review.Options) (*review.Impact, error)) *cobra.Command {
	command := &cobra.Command{Use: name + " GRAPH_TASK_ID", Short: short, Args: takes(1, 1)}
	var options review.Options
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "only show the impact, and change nothing")
	command.Flags().StringVar(&options.Digest, "digest", "", "change nothing unless the impact is that of the dry run with this `DIGEST`")
	return a.enqueues(command, func(ctx context.Context, args []string) error {
		impact, err := move(a.Reviews, ctx, a.actor, args[0], options)
		if err != nil {
			return err
		}
		err = a.show(impact, func(p *page) {
			if impact.DryRun {
				p.say("A dry run: nothing has changed.")
			}
			p.field("nodes", impact.Nodes.String())
			p.field("edges", impact.Edges.String())
			p.field("left out", amounts(amount{impact.Pending, "pending"}))
			if impact.DryRun {
				p.field("digest", impact.Digest)
			}
			for _, reason := range impact.Reasons {
				p.field("blocked", reason.Message)
			}
		})
		if err == nil && impact.Blocked {
			return errNeedsLook
		}
		if err != nil || impact.RunID == "" {
			return err
		}
		if !a.json {
			a.note("That is recorded. The run %s takes it to the target.", impact.RunID)
		}
		return a.awaitSync(ctx, impact.RunID)
	})
}

func (a *app) kgSync(name, short string, start func(*graph.Service, context.Context, access.Actor) ([]graph.Started, error)) *cobra.Command {
	return a.enqueues(&cobra.Command{Use: name, Short: short, Args: takes(0, 0)}, func(ctx context.Context, _ []string) error {
		started, err := start(a.Graphs, ctx, a.actor)
		for _, sync := range started {
			err = cmp.Or(err, a.awaitSync(ctx, sync.RunID))
		}
		if err != nil {
			return err
		}
		states, err := a.Graphs.States(ctx, a.actor)
		if err != nil {
			return err
		}
		return a.show(started, func(p *page) {
			rows := make([][]any, len(states))
			for i, s := range states {
				rows[i] = []any{s.ID, s.Nodes, s.Edges, s.Pending, s.Failed}
			}
			p.table("GRAPH NODES EDGES PENDING FAILED", rows)
		})
	})
}

func (a *app) awaitSync(ctx context.Context, runID string) error {
	owner := a.actor
	owner.Tenant = "" // runs are the installation's
	report, err := a.Work.Report(ctx, owner, runID)
	if err != nil {
		return err
	}
	if a.detach {
		return a.warnOfObstacles(ctx, runID, map[string]bool{})
	}
	run, err := a.watch(ctx, runID, report.Resource)
	if err == nil && run.Status != models.RunSucceeded {
		a.note("The sync ended as %s (`sluice runs show %s`). Nothing is lost: `sluice kg sync` goes on with it.", run.Status, runID)
		return a.verdict(run)
	}
	return err
}
