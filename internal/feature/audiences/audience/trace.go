package audience

import (
	"encoding/json"
	"slices"

	"github.com/sluice/sluice/internal/core/action"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/core/tag"
	"github.com/sluice/sluice/models"
)

// trace goes from audience to audience by their tags. By the tables that hold those, each would be upstream of all.
func (s *Service) trace(_ *models.Resource, spec *Spec) (t resource.Trace) {
	tagTable := resource.Table("", "member_tag")
	if dataset.Builtin(spec.Dataset) {
		tagTable.Name = dataset.TagType(spec.Dataset).Name
	}
	move := resource.Move{From: append(tagsIn(spec.Rule), resource.Named(dataset.KindName, spec.Dataset))}
	for _, step := range slices.Concat(spec.OnEnter, spec.OnLeave, spec.OnEach) {
		if step.Destination != "" {
			move.To = append(move.To, resource.Named(action.DestinationKind, step.Destination))
			continue
		}
		inline := s.Actions.Trace(step.Spec, []resource.Place{tagTable})
		for _, each := range inline.Moves {
			move.To = append(move.To, each.To...)
		}
		t.SQL = append(t.SQL, inline.SQL...)
	}
	for i := range t.SQL {
		t.SQL[i].From = move.From
	}
	t.Moves = []resource.Move{move}
	return t
}

func tagsIn(node rule.Node) (tags []resource.Place) {
	var names resource.OneOrMore
	if node.Muted {
		return nil
	}
	if (node.Field == "tags" || node.Field == "company_tags") && json.Unmarshal(node.Value, &names) == nil {
		for _, name := range slices.DeleteFunc(names, placeholder.In) {
			tags = append(tags, resource.Named(tag.KindName, name))
		}
	}
	for _, inner := range node.Rules {
		tags = append(tags, tagsIn(inner)...)
	}
	return tags
}
