// Package flow has the kind Flow: groups of runnable resources, with edges between the groups.
//
// A flow's run is one task, whose checkpoint lists the runs that it has started. Those runs start in the checkpoint's transaction, so each
// starts exactly once. The task then sleeps until one of them ends. A retry of the flow copies the checkpoint, and so continues from what
// failed.
package flow

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/parameter"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler/schedule"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// KindName is the name of the kind Flow.
const KindName = "Flow"

// Limits on a flow.
const (
	maxGroups  = 200
	maxMembers = 1000
)

// Task is the type of a flow's only task.
const Task = worker.Type[Args](handlers.FlowAdvance)

// Spec is the spec of a Flow.
type Spec struct {
	Groups []Group `json:"groups"`
	resource.Runnable
}

// Group is a set of resources that start together, once the groups in After have ended.
type Group struct {
	Name  string        `json:"name"`
	Run   []string      `json:"run"`
	After []string      `json:"after,omitempty"`
	When  schedule.When `json:"when,omitempty"`
}

// Args holds a flow as it was when its run started.
type Args struct {
	Groups  []Group           `json:"groups"`
	Params  map[string]string `json:"params,omitempty"`
	Setting resource.Setting  `json:"setting"`
	Fired   time.Time         `json:"fired"`
}

// Kind is the kind Flow.
func Kind() resource.AnyKind {
	return resource.Kind[Spec]{
		Name: KindName, Writer: access.Operator, Takes: resource.Params | resource.Members, Check: check, Start: start, Resume: resume,
	}
}

func check(spec *Spec, c *resource.Checker) {
	members := 0
	for _, group := range spec.Groups {
		members += len(group.Run)
	}
	if len(spec.Groups) == 0 || len(spec.Groups) > maxGroups || members > maxMembers {
		c.Problem("groups", "a flow has 1 to %d groups, which run up to %d resources", maxGroups, maxMembers)
		return
	}
	waitsFor := map[string][]string{}
	for i := range spec.Groups {
		place := fmt.Sprintf("groups[%d].", i)
		checkGroup(&spec.Groups[i], spec.Groups[:i], c, place)
		checkEdges(&spec.Groups[i], spec.Groups, waitsFor, c, place)
	}
}

func groupIndex(groups []Group, name string) int {
	return slices.IndexFunc(groups, func(g Group) bool { return strings.EqualFold(g.Name, name) })
}

func checkGroup(group *Group, earlier []Group, c *resource.Checker, place string) {
	switch {
	case strings.TrimSpace(group.Name) == "" || len([]rune(group.Name)) > 100:
		c.Problem(place+"name", "a group needs a name of up to 100 characters")
	case groupIndex(earlier, group.Name) >= 0:
		c.Problem(place+"name", "an earlier group is named %q too", group.Name)
	case len(group.Run) == 0:
		c.Problem(place+"run", "a group needs something to run, such as [plan/alpha]")
	case len(group.After) == 0 && group.When != "":
		c.Problem(place+"when", "it is about the groups in after, and there are none")
	}
	for i, ref := range group.Run {
		field := fmt.Sprintf("%srun[%d]", place, i)
		if group.Run[i] = c.Runs(field, ref); slices.Contains(group.Run[:i], group.Run[i]) {
			c.Problem(field, "%s is named twice in this group", ref)
		}
	}
}

// checkEdges adds a group's edges to waitsFor. It reports and omits an edge that would close a cycle.
func checkEdges(group *Group, all []Group, waitsFor map[string][]string, c *resource.Checker, place string) {
	if len(group.After) >= maxGroups {
		c.Problem(place+"after", "it names more groups than a flow can have")
		return
	}
	for i, name := range group.After {
		field, found := fmt.Sprintf("%safter[%d]", place, i), groupIndex(all, name)
		if found < 0 {
			c.Problem(field, "the flow has no group named %q", name)
			continue
		}
		group.After[i] = all[found].Name
		if back := resource.Path(waitsFor, group.After[i], group.Name); back != nil {
			c.Problem(field, "this makes a cycle, in which each waits for the next: %s → %s", group.Name, strings.Join(back, " → "))
		} else {
			waitsFor[group.Name] = append(waitsFor[group.Name], group.After[i])
		}
	}
}

func start(ctx context.Context, tx *engine.Tx, r *models.Resource, spec *Spec, options resource.RunOptions) (engine.RunRequest, error) {
	overrides, err := parameter.Overrides(ctx, tx, options.Params)
	args := Args{spec.Groups, options.Params, options.Setting, options.Fired}
	return engine.RunRequest{Params: overrides.Plain(), Tasks: []worker.Request{Task.Request(args, worker.WithSummary(r.Name))}}, err
}
