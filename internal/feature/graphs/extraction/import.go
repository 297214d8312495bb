package extraction

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/spool"
	"github.com/sluice/sluice/worker/engine"
)

// Import is a file of records: a JSON list, JSON Lines, or the body of a callback.
type Import struct {
	Name    string
	Content spool.File
	// Extractor supplies the schema and the target. By default, they are the file's own codes and Sluice's own database.
	Extractor string
}

// Import creates a finished extraction from a file.
func (s *Service) Import(ctx context.Context, actor access.Actor, file Import) (e *Extraction, err error) {
	if err := actor.RequireInTenant(access.Operator); err != nil {
		return nil, err
	}
	codes := map[ElementKind]map[string]bool{Entity: {}, Relation: {}}
	note := func(kind ElementKind, code string) {
		if len(codes[kind]) <= maxCodes && !codes[kind][code] && graph.IsCode(code) {
			codes[kind][code] = true
		}
	}
	p, err := scanPart(func(each func(*record) error) error {
		return file.read(func(r *record) error {
			if note(r.Kind, r.Code); r.Kind == Relation {
				note(Entity, r.From.Code)
				note(Entity, r.To.Code)
			}
			return each(r)
		})
	})
	switch {
	case err != nil:
		return nil, fault.Invalid.New("%s: nothing was imported: %w", file.Name, err)
	case p.Records == 0:
		return nil, fault.Invalid.New("%s holds no record", file.Name)
	case file.Extractor == "" && max(len(codes[Entity]), len(codes[Relation])) > maxCodes:
		return nil, fault.Invalid.New("%s has over %d codes of one kind: give the schema with --extractor", file.Name, maxCodes)
	}
	sorted := func(kind ElementKind) []string {
		return append([]string{}, slices.Sorted(maps.Keys(codes[kind]))...)
	}
	e = &Extraction{EntityCodes: sorted(Entity), RelationCodes: sorted(Relation)}
	err = s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) (err error) {
		x := &extractor{}
		if file.Extractor != "" {
			if x, err = extractorFor(ctx, tx, actor.Tenant, file.Extractor); err != nil {
				return err
			}
			if e, err = x.extraction(Request{}); err != nil {
				return err
			}
		}
		e.Status, e.Source = Finished, connect.Text(filepath.Base(file.Name))
		if err := insert(ctx, tx, actor, e, x.Spec.Target); err != nil {
			return err
		}
		return storePart(ctx, tx, actor, "kg_task.import", e, p, file.read)
	})
	return e, err
}

func (f Import) text() io.Reader {
	return transform.NewReader(spool.Reader(f.Content), transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator))
}

// read calls each for every record. It detects the file's format from its beginning.
func (f Import) read(each func(*record) error) (err error) {
	head, _ := io.ReadAll(io.LimitReader(f.text(), maxRecordBytes)) // the decoder below reports any error
	var first struct{ Kind, Code json.RawMessage }
	_ = json.NewDecoder(bytes.NewReader(head)).Decode(&first) // anything but a record leaves first empty
	decoder := newDecoder(f.text())
	switch {
	case bytes.HasPrefix(bytes.TrimSpace(head), []byte("[")):
		err = readList(decoder, each)
	case first.Kind == nil && first.Code == nil && bytes.Contains(head, []byte(`"records"`)):
		_, err = readEnvelope(f.text(), each)
		return err
	default:
		err = readRecords(decoder, each)
	}
	if err != nil {
		return err
	}
	return expectEnd(decoder)
}
