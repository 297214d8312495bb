package audience

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/action"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/core/tag"
)

// trace goes from audience to audience by their tags. By the tables that hold those, each would be upstream of all.
func (s *Service) trace(ctx context.Context, db bun.IDB, spec *Spec) (t resource.Trace, err error) {
	builtin, err := s.Datasets.Builtin(ctx, db, spec.Dataset)
	if err != nil {
		return t, err
	}
	tagTable, tagFields := resource.Table("", "member_tag"), []string{dataset.TagsField}
	if store := builtin.OwnTags(); store != nil {
		tagTable.Name = store.Table()
	}
	if builtin != nil {
		for _, list := range builtin.TagLists {
			tagFields = append(tagFields, list.Field)
		}
	}
	move := resource.Move{From: append(tagsIn(spec.Rule, tagFields), resource.Named(dataset.KindName, spec.Dataset))}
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
	return t, nil
}

func tagsIn(node rule.Node, fields []string) (tags []resource.Place) {
	var names resource.OneOrMore
	if node.Muted {
		return nil
	}
	if slices.Contains(fields, node.Field) && json.Unmarshal(node.Value, &names) == nil {
		for _, name := range slices.DeleteFunc(names, placeholder.In) {
			tags = append(tags, resource.Named(tag.KindName, name))
		}
	}
	for _, inner := range node.Rules {
		tags = append(tags, tagsIn(inner, fields)...)
	}
	return tags
}
