package extraction

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/fault"
)

const maxPartNumber = 100_000

// part is one delivery of results. An extractor may number its parts from 1 or from 0.
type part struct {
	bun.BaseModel `bun:"table:sluice.kg_part"`

	ExtractionID string `bun:"task_id"`
	Number       int    `bun:"number"`
	// Whole marks results that came without a number.
	Whole bool `bun:"whole"`
	Last  bool `bun:"last"`
	// Digest is a hash of the records that does not depend on their order or formatting.
	Digest  []byte `bun:"digest"`
	Records int64  `bun:"records"`
	Invalid int64  `bun:"invalid"`
}

// scanPart validates, counts and hashes the records. It returns an unnumbered part that stands for the whole result.
func scanPart(read recordSource) (*part, error) {
	var hashes []key
	err := read(func(r *record) error {
		encoded, err := json.Marshal(r)
		hashes = append(hashes, hashed(encoded))
		return err
	})
	slices.SortFunc(hashes, func(a, b key) int { return bytes.Compare(a[:], b[:]) })
	digest := sha256.New()
	for _, hash := range hashes {
		digest.Write(hash[:])
	}
	return &part{Number: 1, Whole: true, Last: true, Digest: digest.Sum(nil), Records: int64(len(hashes))}, err
}

func (p *part) setNumber(e envelope) error {
	switch {
	case e.Part == nil && e.Last != nil && !*e.Last:
		return fault.Invalid.New("last is false, so part must say which one this is")
	case e.Part == nil:
	case *e.Part < 0 || *e.Part > maxPartNumber:
		return fault.Invalid.New("part must be from 0 to %d", maxPartNumber)
	default:
		p.Number, p.Whole, p.Last = *e.Part, false, e.Last != nil && *e.Last
	}
	return nil
}

func (p *part) String() string {
	if p.Whole {
		return "the result"
	}
	return "part " + strconv.Itoa(p.Number)
}

// checkPart refuses a part that the extraction cannot accept. For a duplicate, it returns the part that is already stored.
func checkPart(ctx context.Context, tx bun.IDB, e *Extraction, p *part) (*part, error) {
	if e.Status != Finished {
		return nil, fault.Conflict.New("the task is %s: results are taken only once its status is finished", e.Status)
	}
	var near []*part // the stored part with this number, if any, and then the highest one
	err := tx.NewRaw(`
		(select * from sluice.kg_part where task_id = ?0 and number = ?1) union all (select * from sluice.kg_part where task_id = ?0 order by number desc limit 1)`,
		e.ID, p.Number).Scan(ctx, &near)
	if err != nil || len(near) == 0 {
		return nil, err
	}
	switch other := near[0]; {
	case other.Number == p.Number && !bytes.Equal(other.Digest, p.Digest):
		return nil, fault.Conflict.New("%s has come before, with other records", other)
	case other.Number == p.Number && other.Last != p.Last:
		return nil, fault.Conflict.New("%s has come before, and last was %t: an empty part can be the last", other, other.Last)
	case other.Number == p.Number:
		return other, nil
	case other.Whole || p.Whole:
		return nil, fault.Conflict.New("%s has come before: results come either whole or in parts", other)
	case other.Last && p.Number > other.Number:
		return nil, fault.Conflict.New("%s was the last", other)
	case p.Last && p.Number < other.Number:
		return nil, fault.Conflict.New("%s cannot be the last, since %s has come", p, other)
	case !e.Grouped.IsZero():
		return nil, fault.Conflict.New("candidates have been made of parts 1 to %d, so %s comes too late: send it first", other.Number, p)
	}
	return nil, nil
}

func hasAllParts(ctx context.Context, tx bun.IDB, id string) (whole bool, err error) {
	err = tx.NewRaw(`
		select case when last then number = (select count(*) from sluice.kg_part where task_id = ?0 and number > 0) else false end
		from sluice.kg_part where task_id = ?0 order by number desc limit 1`, id).Scan(ctx, &whole)
	return whole, err
}

// RequireComplete refuses an extraction that has not finished, or lacks some of its results.
func RequireComplete(ctx context.Context, db bun.IDB, e *Extraction) error {
	if e.Status != Finished {
		return fault.Conflict.New("the task %s is %s, not finished", e.ID, e.Status)
	}
	if e.Complete {
		return nil
	}
	var missing []string
	err := db.NewRaw(`
		(select 'part ' || n from generate_series(1, (select max(number) from sluice.kg_part where task_id = ?0)) n
			where not exists (select from sluice.kg_part where task_id = ?0 and number = n) order by n limit 10)
		union all select 'the last part' where not exists (select from sluice.kg_part where task_id = ?0 and last)`, e.ID).Scan(ctx, &missing)
	if err != nil {
		return fmt.Errorf("list the missing parts: %w", err)
	}
	return fault.Conflict.New("the results of the task %s are not all here: it waits for %s", e.ID, strings.Join(missing, ", "))
}
