package extraction

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/worker/engine"
)

const (
	// A mention's number is its part's number times partStride, plus its position in the part.
	partStride     = 1_000_000_000
	copyBatchBytes = 1 << 20
	// The most codes that the audit log names as outside the schema.
	maxCodesNamed = 20
)

// mentionTable gathers rows for COPY.
type mentionTable struct {
	name    string
	columns []string
	rows    [][]any
	bytes   int
}

func newMentionTable(name string, own ...string) *mentionTable {
	return &mentionTable{name: name, columns: append([]string{"task_id", "tenant", "number", "status", "code", "properties", "evidence"}, own...)}
}

func (t *mentionTable) flush(ctx context.Context, tx *engine.Tx) error {
	if len(t.rows) == 0 {
		return nil
	}
	defer func() { t.rows, t.bytes = t.rows[:0], 0 }()
	return tx.Pgx(func(conn *pgx.Conn) error {
		_, err := conn.CopyFrom(ctx, pgx.Identifier{"sluice", t.name}, t.columns, pgx.CopyFromRows(t.rows))
		return err
	})
}

// mentionWriter turns one part's records into mentions, and checks them against the extraction's schema.
type mentionWriter struct {
	*Extraction
	entities, relations *mentionTable
	number, invalid     int64
	outside             map[string]int64
}

// storePart stores a part's records as mentions, and updates the extraction's counts. The caller must hold the extraction's lock.
func storePart(ctx context.Context, tx *engine.Tx, actor access.Actor, action string, e *Extraction, p *part, read recordSource) error {
	s := &mentionWriter{
		Extraction: e, number: int64(p.Number) * partStride, outside: map[string]int64{},
		entities:  newMentionTable("kg_entity_mention", "name", "key"),
		relations: newMentionTable("kg_relation_mention", "from_code", "from_name", "from_key", "to_code", "to_name", "to_key", "key"),
	}
	err := read(func(r *record) error {
		if t := s.add(r); t.bytes >= copyBatchBytes {
			return t.flush(ctx, tx)
		}
		return nil
	})
	for _, t := range []*mentionTable{s.entities, s.relations} {
		if err == nil {
			err = t.flush(ctx, tx)
		}
	}
	if err != nil {
		return fmt.Errorf("store the mentions: %w", err)
	}
	p.ExtractionID, p.Invalid, e.Mentions, e.Invalid = e.ID, s.invalid, e.Mentions+p.Records, e.Invalid+s.invalid
	if _, err := tx.NewInsert().Model(p).Returning("NULL").Exec(ctx); err != nil {
		return err
	}
	if e.Complete, err = hasAllParts(ctx, tx, e.ID); err != nil {
		return err
	}
	if err := Save(ctx, tx, e); err != nil {
		return err
	}
	if err := Audit(ctx, tx, actor, e, action, "%s: %d mentions", p, p.Records); err != nil || s.invalid == 0 {
		return err
	}
	return Audit(ctx, tx, actor, e, "filtered_by_schema", "%s: %d mentions: %s", p, s.invalid, s.describeInvalid())
}

func (s *mentionWriter) add(r *record) *mentionTable {
	const overhead = 400 // the approximate bytes of a row's other values in memory
	s.number++
	var properties, evidence []byte // they were decoded from JSON, so they encode
	if len(r.Properties) > 0 {
		properties, _ = json.Marshal(r.Properties)
	}
	if r.Evidence != nil {
		evidence, _ = json.Marshal(r.Evidence)
	}
	t, row := s.entities, []any{s.ID, s.Tenant, s.number, string(s.checkSchema(r)), r.Code, properties, evidence}
	if r.Kind == Entity {
		row = append(row, r.Name, [16]byte(entityKey(s.Graph, r.Code, r.Name)))
	} else {
		from, to := entityKey(s.Graph, r.From.Code, r.From.Name), entityKey(s.Graph, r.To.Code, r.To.Name)
		t, row = s.relations, append(row, r.From.Code, r.From.Name, [16]byte(from), r.To.Code, r.To.Name, [16]byte(to), [16]byte(relationKey(r.Code, from, to)))
	}
	t.rows, t.bytes = append(t.rows, row), t.bytes+overhead+len(properties)+len(evidence)
	return t
}

// checkSchema returns a record's status, and counts the record if it is invalid. A relation's ends must be in the schema too.
func (s *mentionWriter) checkSchema(r *record) MentionStatus {
	code, known := r.Code, slices.Contains(s.EntityCodes, r.Code)
	if r.Kind == Relation {
		known = slices.Contains(s.RelationCodes, r.Code)
		for _, end := range []*End{r.From, r.To} {
			if known && !slices.Contains(s.EntityCodes, end.Code) {
				code, known = end.Code, false
			}
		}
	}
	if known {
		return MentionActive
	}
	if s.invalid++; s.outside[code] > 0 || len(s.outside) < maxCodesNamed {
		s.outside[code]++
	}
	return MentionInvalid
}

func (s *mentionWriter) describeInvalid() string {
	var codes []string
	for _, code := range slices.Sorted(maps.Keys(s.outside)) {
		codes = append(codes, fmt.Sprintf("%d for %q", s.outside[code], code))
	}
	return strings.Join(codes, ", ")
}
