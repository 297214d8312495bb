package audience

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/rule"
)

// Preview is what a rule selects now.
type Preview struct {
	// Count is the number of rows that match and have a key. A run also leaves out the rows that share a key.
	Count int64 `json:"count"`
	// Keyless is the number of matching rows that have no key.
	Keyless int64   `json:"keyless"`
	Sample  []Match `json:"sample"`
	dataset.Compiled
	// Fields are those that the rule tests.
	Fields []string `json:"fields"`
}

// Match is a row that a rule selects.
type Match struct {
	Key    string          `json:"key"`
	Record json.RawMessage `json:"record"`
}

// Preview evaluates the audience of that name, and changes nothing.
func (s *Service) Preview(ctx context.Context, actor access.Actor, name string) (*Preview, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	spec, err := resource.Load[Spec](ctx, s.DB, KindName, name)
	if err != nil {
		return nil, err
	}
	return s.evaluate(ctx, spec)
}

// Try is Preview for a spec that has not been applied.
func (s *Service) Try(ctx context.Context, actor access.Actor, spec *Spec) (*Preview, error) {
	if err := actor.Require(access.Operator); err != nil {
		return nil, err
	}
	return s.evaluate(ctx, spec)
}

// Fields lists what a rule on a dataset may test.
func (s *Service) Fields(ctx context.Context, actor access.Actor, datasetName string) ([]rule.Field, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	d, err := s.Datasets.Load(ctx, s.DB, datasetName)
	if err != nil {
		return nil, err
	}
	if err := s.Previews.Acquire(ctx); err != nil {
		return nil, err
	}
	defer s.Previews.Release()
	return s.Datasets.Fields(ctx, s.DB, d)
}

func (s *Service) evaluate(ctx context.Context, spec *Spec) (_ *Preview, err error) {
	if err := s.Previews.Acquire(ctx); err != nil {
		return nil, err
	}
	defer s.Previews.Release()
	snapshot := Snapshot{Fired: time.Now()}
	if snapshot.Zone, err = s.zoneOf(ctx, s.DB, spec); err != nil {
		return nil, err
	}
	if snapshot.Rule, _, err = s.previewRule(ctx, s.DB, spec); err != nil {
		return nil, err
	}
	if snapshot.Dataset, err = s.Datasets.Load(ctx, s.DB, spec.Dataset); err != nil {
		return nil, err
	}
	reader, where, err := s.openDataset(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	defer reader.Close(ctx)
	return preview(ctx, reader, where)
}

func preview(ctx context.Context, reader dataset.Reader, where rule.Condition) (*Preview, error) {
	query := dataset.Query{Where: where}
	p := &Preview{Sample: []Match{}, Compiled: reader.Compile(query)}
	for _, field := range reader.Fields() {
		if where.Tests(field.Name) {
			p.Fields = append(p.Fields, field.Name)
		}
	}
	err := p.count(ctx, reader, where)
	if err != nil || p.Count == 0 {
		return p, err
	}
	query.Records, query.Limit = true, sampleSize
	err = reader.Scan(ctx, query, func(row dataset.Row) error {
		if row.Key != nil {
			p.Sample = append(p.Sample, Match{string(row.Key), bytes.Clone(row.Record)})
		}
		return nil
	})
	return p, err
}

func (p *Preview) count(ctx context.Context, reader dataset.Reader, where rule.Condition) (err error) {
	if differ := dataset.DifferOf(reader, where); differ != nil {
		p.Count, p.Keyless, err = differ.Count(ctx, where)
		return err
	}
	return reader.Scan(ctx, dataset.Query{Where: where}, func(row dataset.Row) error {
		if isKeyless(row) {
			p.Keyless++
		} else {
			p.Count++
		}
		return nil
	})
}

// Table returns the sample as a table. Each row has the key and then up to most fields: the name, and the fields that the rule tests.
func (p *Preview) Table(most int) (columns []string, rows [][]string) {
	for i, match := range p.Sample {
		var record map[string]json.RawMessage
		_ = json.Unmarshal(match.Record, &record) // a driver's records are objects
		for _, field := range slices.Concat([]string{"name"}, p.Fields) {
			if i == 0 && record[field] != nil && len(columns) < most && !slices.Contains(columns, field) {
				columns = append(columns, field)
			}
		}
		row := []string{match.Key}
		for _, field := range columns {
			value := string(record[field])
			_ = json.Unmarshal(record[field], &value) // what is not text stays JSON
			row = append(row, value)
		}
		rows = append(rows, row)
	}
	return columns, rows
}
