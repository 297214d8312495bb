package flow

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler/schedule"
)

// These are the states of a group that has not started. A group that has started has the state of its worst member's run.
const (
	Waiting models.RunStatus = "waiting"
	Skipped models.RunStatus = "skipped" // An earlier group did not end as When requires.
)

// Graph is the groups of a flow, as they stand in one run.
type Graph []Node

// Node is a group in a run.
type Node struct {
	Name   string           `json:"name"`
	After  []string         `json:"after,omitempty"`
	When   schedule.When    `json:"when,omitempty"`
	Status models.RunStatus `json:"status"`
	// Reason says why it was skipped.
	Reason  string   `json:"reason,omitempty"`
	Members []Member `json:"members"`
}

// Member is a resource in a group. It has no status until it is started.
type Member struct {
	Resource string           `json:"resource"`
	RunID    string           `json:"run_id,omitempty"`
	Status   models.RunStatus `json:"status,omitempty"`
	// Refusal says why it could not start.
	Refusal string `json:"refusal,omitempty"`
	// Resumes is the member's unsuccessful run, until a retry starts the member again.
	Resumes string `json:"resumes,omitempty"`
}

func (m Member) unfinished() bool { return m.Status != "" && !m.Status.Ended() }

func (m Member) String() string {
	if m.Refusal != "" {
		return m.Resource + " could not start: " + m.Refusal
	}
	return fmt.Sprintf("%s ended as %s", m.Resource, m.Status)
}

// GraphOf returns the graph of a flow in which nothing has started.
func GraphOf(groups []Group) Graph {
	g := make(Graph, len(groups))
	for i, group := range groups {
		g[i] = Node{Name: group.Name, After: group.After, When: group.When, Status: Waiting}
		for _, ref := range group.Run {
			g[i].Members = append(g[i].Members, Member{Resource: ref})
		}
	}
	return g
}

// LoadGraph returns the current graph of a run, or nil if the run is not a flow's.
func LoadGraph(ctx context.Context, db bun.IDB, run *models.Run) (Graph, error) {
	var tasks []models.Task
	err := db.NewSelect().Model(&tasks).Column("args", "checkpoint").Where("run_id = ? and type = ?", run.ID, handlers.FlowAdvance).Limit(1).Scan(ctx)
	if err != nil || len(tasks) == 0 {
		return nil, err
	}
	var args Args
	if err := json.Unmarshal(tasks[0].Args, &args); err != nil {
		return nil, err
	}
	var s checkpoint
	if tasks[0].Checkpoint != nil {
		if err := json.Unmarshal(tasks[0].Checkpoint, &s); err != nil {
			return nil, err
		}
	}
	s.Graph = s.Graph.regroup(args.Groups)
	if err := s.Graph.refresh(ctx, db); err != nil {
		return nil, err
	}
	for i := range s.Graph {
		if run.Status.Ended() && s.Graph[i].Status == Waiting {
			s.Graph[i].Status = Skipped
		}
	}
	return s.Graph, nil
}

// SameShape reports whether two graphs have the same groups, edges and members.
func (g Graph) SameShape(other Graph) bool {
	return slices.EqualFunc(g, other, func(a, b Node) bool {
		return a.Name == b.Name && a.When == b.When && slices.Equal(a.After, b.After) &&
			slices.EqualFunc(a.Members, b.Members, func(m, n Member) bool { return strings.EqualFold(m.Resource, n.Resource) })
	})
}

// unfinishedRuns lists the runs that had not ended at the last refresh.
func (g Graph) unfinishedRuns() (ids []string) {
	for _, node := range g {
		for _, member := range node.Members {
			if member.unfinished() {
				ids = append(ids, member.RunID)
			}
		}
	}
	return ids
}

// refresh reads the status of the unfinished runs.
func (g Graph) refresh(ctx context.Context, db bun.IDB) error {
	var runs []models.Run
	if err := db.NewSelect().Model(&runs).Column("id", "status").Where("id = any (?::text[])", pgdialect.Array(g.unfinishedRuns())).Scan(ctx); err != nil {
		return err
	}
	statuses := make(map[string]models.RunStatus, len(runs))
	for _, run := range runs {
		statuses[run.ID] = run.Status
	}
	for _, node := range g {
		for i, member := range node.Members {
			if status, found := statuses[member.RunID]; found {
				node.Members[i].Status = status
			} else if member.unfinished() {
				node.Members[i].Status = models.RunCancelled // It was cancelled with the flow, and has been pruned since.
			}
		}
	}
	g.updateStatuses()
	return nil
}

// Order returns the indexes of the groups in topological order: each comes after the groups that it waits for.
func (g Graph) Order() (order []int) {
	placed := map[string]bool{}
	for len(order) < len(g) { // Apply has refused cycles, so this ends.
		for i, node := range g {
			if !placed[node.Name] && !slices.ContainsFunc(node.After, func(name string) bool { return !placed[name] }) {
				placed[node.Name], order = true, append(order, i)
			}
		}
	}
	return order
}

// worstFirst ranks the states of runs. A group has the first state in this list that any of its members has.
var worstFirst = []models.RunStatus{
	models.RunRunning, models.RunQueued, "", models.RunFailed, models.RunCancelled, models.RunHeld, models.RunPartial, models.RunSucceeded,
}

// updateStatuses sets the state of each group, and returns the indexes of the groups that may start.
func (g Graph) updateStatuses() (ready []int) {
	for _, i := range g.Order() {
		node := &g[i]
		worst := slices.MinFunc(node.Members, func(a, b Member) int { return slices.Index(worstFirst, a.Status) - slices.Index(worstFirst, b.Status) })
		if node.Status, node.Reason = worst.Status, ""; !slices.ContainsFunc(node.Members, func(m Member) bool { return m.Status == "" }) {
			continue
		}
		ended, obstacle := g.prerequisites(*node)
		switch {
		case obstacle != "" && !worst.unfinished():
			node.Status, node.Reason = Skipped, obstacle
		case ended && obstacle == "":
			ready = append(ready, i)
		}
		if node.Status == "" {
			node.Status = Waiting
		}
	}
	return ready
}

// prerequisites reports whether all the groups that node waits for have ended, and which outcome, if any, keeps node from starting.
func (g Graph) prerequisites(node Node) (ended bool, obstacle string) {
	ended = true
	for _, earlier := range g {
		if !slices.Contains(node.After, earlier.Name) {
			continue
		}
		if earlier.Status == Skipped {
			if node.When != schedule.Finished {
				return false, "the group " + earlier.Name + " was skipped"
			}
			continue
		}
		for _, member := range earlier.Members {
			if member.Status == "" || member.unfinished() {
				ended = false
			} else if !node.When.Met(member.Status) {
				return false, member.String()
			}
		}
	}
	return ended, ""
}
