package parameter

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/models"
)

// Set holds the parameters of a run, as they were defined when it started.
type Set struct {
	Values  placeholder.Values `json:"values,omitempty"`
	Queries map[string]Spec    `json:"queries,omitempty"`
	Zone    zone.Name          `json:"zone,omitempty"`
}

// Gather loads the named parameters for a run that is about to start.
func Gather(ctx context.Context, db bun.IDB, names []string, options resource.RunOptions) (Set, error) {
	set := Set{Values: placeholder.Values{}, Queries: map[string]Spec{}, Zone: options.Zone}
	overrides, err := Overrides(ctx, db, options.Params)
	if err != nil {
		return set, err
	}
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		// An unused override is allowed in a flow's member, since it may be meant for another member. It is allowed in a retry too, since it
		// was given for an earlier version of the resource.
		if !slices.Contains(names, name) && options.Trigger != models.Member && !options.Retry {
			return set, fault.Usage.New("it does not use the parameter %s", name)
		}
	}
	dated := false
	for _, name := range names {
		if value, overridden := overrides[name]; overridden {
			set.Values[name] = value
		} else if name == placeholder.RunDate {
			dated = true
		} else if err := set.add(ctx, db, name); err != nil {
			return set, err
		}
		dated = dated || placeholder.In(set.Queries[name].Query)
	}
	location, err := options.Zone.Load()
	if dated && err == nil {
		set.Values[placeholder.RunDate] = placeholder.Value{Type: placeholder.Date, Text: string(timing.DateOf(options.Fired.In(location)))}
	}
	return set, err
}

func (s Set) add(ctx context.Context, db bun.IDB, name string) error {
	spec, err := resource.Load[Spec](ctx, db, placeholder.KindName, name)
	switch {
	case err != nil:
	case spec.Query != "":
		s.Queries[name] = *spec
	default:
		s.Values[name], err = spec.static()
	}
	return err
}

// Overrides parses the values that a user gave for one run, each as its parameter's type.
func Overrides(ctx context.Context, db bun.IDB, given map[string]string) (placeholder.Values, error) {
	values := placeholder.Values{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		spec, err := resource.Load[Spec](ctx, db, placeholder.KindName, name)
		if fault.KindOf(err) == fault.NotFound {
			return nil, fault.Usage.New("there is no parameter named %q: `sluice get parameters` lists them", name)
		} else if err != nil {
			return nil, err
		}
		if values[strings.ToLower(name)], err = spec.Type.Parse(given[name]); err != nil {
			return nil, fault.Usage.New("the parameter %s: %w", name, err)
		}
	}
	return values, nil
}
