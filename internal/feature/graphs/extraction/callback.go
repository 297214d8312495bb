package extraction

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/core/webhook"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/spool"
	"github.com/sluice/sluice/worker/engine"
)

// The size limits of the callbacks' bodies.
const (
	maxStatusBytes  = 1 << 20
	maxResultsBytes = 64 << 20
)

// ErrEarly is the error of a callback that may have arrived before the extractor's answer to the trigger was recorded.
var ErrEarly = fault.Unavailable.Public("no task has this external_task_id yet, and an answer of yours is still on its way: retry in a second")

// Call is an extractor's callback request, not yet authenticated or validated.
type Call struct {
	Header http.Header
	Body   io.Reader
	// Length is the body's Content-Length, or -1 if that is unknown.
	Length int64
}

// Receipt is the answer to a callback.
type Receipt struct {
	ID     string `json:"task_id"`
	Status Status `json:"status"`
	// Duplicate is true if the same callback was received before, so that nothing has changed.
	Duplicate bool `json:"duplicate"`
	// Records counts this part's records, and Invalid counts the ones that are outside the schema.
	Records int64 `json:"records"`
	Invalid int64 `json:"invalid"`
	// Complete is true once all parts have arrived.
	Complete bool `json:"complete"`
}

// signedBody is a callback's body, with the extractors whose secret matches its signature.
type signedBody struct {
	*spool.Buffer
	by []extractor
}

func (s *Service) authenticate(ctx context.Context, call Call, limit int64) (*signedBody, error) {
	tooLarge := fault.TooLarge.New("the body is over the limit of %d MiB: send results in parts", limit>>20)
	if call.Length > limit {
		return nil, tooLarge
	}
	signature, err := webhook.ParseSignature(call.Header, time.Now())
	if err != nil {
		return nil, err
	}
	expected := limit // a large or unknown size spools the body to disk, since anybody may send one
	if call.Length >= 0 && call.Length <= maxStatusBytes {
		expected = call.Length
	}
	content, err := spool.From(io.LimitReader(call.Body, limit+1), expected)
	if err != nil && !errors.Is(err, spool.ErrDisk) {
		err = fault.Usage.New("the body did not arrive whole: %w", err)
	}
	if err != nil {
		return nil, err
	}
	body := &signedBody{Buffer: content}
	if err = tooLarge; content.Size() <= limit {
		body.by, err = s.signers(ctx, signature, content)
	}
	if err != nil {
		return nil, errors.Join(err, content.Close())
	}
	return body, nil
}

func (s *Service) signers(ctx context.Context, signature webhook.Signature, body spool.File) (signers []extractor, err error) {
	all, err := extractors(ctx, s.DB)
	if err != nil {
		return nil, err
	}
	var unusable []error
	for _, x := range all {
		key, err := webhook.SigningKey(s.Secrets, x.Spec.Secret)
		if err != nil {
			unusable = append(unusable, err)
			continue
		}
		if made, err := signature.Verify(key, spool.Reader(body)); err != nil {
			return nil, err
		} else if made {
			signers = append(signers, x)
		}
	}
	if len(signers) > 0 {
		return signers, nil
	}
	if len(unusable) > 0 {
		s.Log.WarnContext(ctx, "a callback was refused, and this server lacks an extractor's secret", "error", errors.Join(unusable...))
	}
	return nil, fault.Unauthenticated.New("the signature is wrong: no extractor's secret gives it for this id, timestamp and body")
}

// withExtraction runs fn under the lock of the extraction that a callback is about.
func (s *Service) withExtraction(ctx context.Context, body *signedBody, externalID string, fn func(context.Context, *engine.Tx, *extractor, *Extraction) error) error {
	if externalID == "" {
		return fault.Invalid.New("external_task_id is missing")
	}
	signers, names := map[string]*extractor{}, []string{}
	for _, x := range body.by {
		signers[strings.ToLower(x.Name)], names = &x, append(names, x.Name)
	}
	return s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) error {
		theirs := func(into *[]Extraction) *bun.SelectQuery {
			return tx.NewSelect().Model(into).ExcludeColumn("input").
				Where("lower(extractor) = any (array(select lower(unnest(?::text[]))))", pgdialect.Array(names))
		}
		// This query comes first, because the extractor's answer may be recorded between the two queries.
		var found []Extraction
		early, err := theirs(&found).Where("status = 'created' and deadline is not null").Exists(ctx)
		if err == nil {
			err = theirs(&found).Where("external_task_id = ?", connect.Text(externalID)).Order("id").For("no key update").Scan(ctx)
		}
		switch {
		case err != nil:
			return err
		case len(found) == 0 && early:
			return ErrEarly
		case len(found) == 0:
			return fault.NotFound.New("the task is unknown: none of this extractor's has the external_task_id %q", externalID)
		case len(found) > 1:
			return fault.Conflict.New("extractors that share a secret have each given the external_task_id %q: give each a secret of its own", externalID)
		}
		return fn(ctx, tx, signers[strings.ToLower(found[0].Extractor)], &found[0])
	})
}

// Status handles the callback in which an extractor reports that it has finished, has failed or is still running.
func (s *Service) Status(ctx context.Context, call Call) (receipt *Receipt, err error) {
	body, err := s.authenticate(ctx, call, maxStatusBytes)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	report, err := readEnvelope(spool.Reader(body), nil)
	if err != nil {
		return nil, err
	}
	if report.Status != Running && report.Status != Finished && report.Status != Failed {
		return nil, fault.Invalid.New("status is %q: it must be running, finished or failed", report.Status)
	}
	err = s.withExtraction(ctx, body, report.ExternalID, func(ctx context.Context, tx *engine.Tx, x *extractor, e *Extraction) error {
		receipt = &Receipt{ID: e.ID, Status: report.Status, Complete: e.Complete, Duplicate: e.Status != Running}
		switch {
		case receipt.Duplicate && e.Status == report.Status:
			return nil
		case receipt.Duplicate:
			return fault.Conflict.New("the task is %s, and only one that is running can become %s", e.Status, report.Status)
		case report.Status == Running:
			e.Deadline = x.deadline()
			return Save(ctx, tx, e)
		}
		e.Status, e.Deadline, e.ResultsDeadline = report.Status, time.Time{}, x.deadline()
		if e.Status == Failed {
			e.Error = strings.TrimSuffix("the extractor has failed: "+s.Redact(connect.Text(report.Error)), ": ")
		}
		if err := Save(ctx, tx, e); err != nil {
			return err
		}
		return Audit(ctx, tx, x.actor(), e, "callback_status", "%s", e.Status)
	})
	return receipt, err
}

// Results handles the callback that delivers an extractor's results, or one part of them.
func (s *Service) Results(ctx context.Context, call Call) (receipt *Receipt, err error) {
	body, err := s.authenticate(ctx, call, maxResultsBytes)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var results envelope
	read := func(each func(*record) error) (err error) {
		if results, err = readEnvelope(spool.Reader(body), each); err == nil && !results.hasRecords {
			err = fault.Invalid.New("records is missing: where nothing was found, it is []")
		}
		return err
	}
	p, err := scanPart(read)
	if err == nil {
		err = p.setNumber(results)
	}
	if err != nil {
		return nil, err
	}
	var refusal error
	err = s.withExtraction(ctx, body, results.ExternalID, func(ctx context.Context, tx *engine.Tx, x *extractor, e *Extraction) error {
		stored, err := checkPart(ctx, tx, e, p)
		switch {
		case fault.KindOf(err) == fault.Conflict:
			refusal = err
			return Audit(ctx, tx, x.actor(), e, "callback_conflict", "%s", err)
		case err == nil && stored == nil:
			e.ResultsDeadline = x.deadline()
			stored, err = p, storePart(ctx, tx, x.actor(), "callback_extract", e, p, read)
		}
		if err == nil {
			receipt = &Receipt{e.ID, e.Status, stored != p, stored.Records, stored.Invalid, e.Complete}
		}
		return err
	})
	return receipt, errors.Join(err, refusal)
}
