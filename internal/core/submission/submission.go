// Package submission makes requests idempotent: a form that is submitted twice, or a request that is repeated with its
// Idempotency-Key, acts once.
//
// The first submission claims a row in PostgreSQL, acts, and stores its answer in the row. A repeat, on any server, waits for that
// answer. A claim is never taken over: if its server dies, nobody knows whether the request acted, so a repeat is refused.
package submission

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/timing"
)

const (
	// retention is how long a submission is remembered.
	retention = 24 * time.Hour
	// expiryBatchSize is how many old submissions each new one deletes.
	expiryBatchSize = 100
	// maxRepeatWait is how long after the first submission a repeat still waits for its answer.
	maxRepeatWait = time.Minute
	pollInterval  = 50 * time.Millisecond
	// actTimeout bounds the first submission, which its browser cannot cancel.
	actTimeout = 10 * time.Minute
	// An answer that could not be stored is tried again at each retryInterval, until retryTimeout.
	retryInterval = time.Second
	retryTimeout  = 10 * time.Minute
)

// ErrUnanswered is the error of a repeat whose first submission has had no answer in time.
var ErrUnanswered = fault.Conflict.New(
	"this form was already sent, and has had no answer: reload its page, and check whether it took effect before you send it again")

// Answer is a stored HTTP response: a redirect or a body.
type Answer struct {
	// Status is the HTTP status.
	Status   int    `bun:"status"`
	Location string `bun:"location"`
	Page     []byte `bun:"page"`
	// Content is a digest of the request that was answered, where the submission's own digest does not cover that.
	Content []byte `bun:"content"`
}

// Once calls act for the first submission that has a digest, and returns nil. For a repeat, it returns the answer that act
// gave. If act changed nothing, it may return nil, and a repeat then counts as the first submission.
//
// The context of act outlives ctx, because a browser abandons the first request when it sends the second.
func Once(ctx context.Context, db bun.IDB, digest []byte, act func(context.Context) *Answer) (*Answer, error) {
	detached, cancel := context.WithTimeout(context.WithoutCancel(ctx), actTimeout)
	defer cancel()
	if err := deleteExpired(ctx, db); err != nil {
		return nil, err
	}
	for {
		first := claim{Digest: digest}
		err := db.NewRaw(`insert into sluice.form_submission (digest) values (?) on conflict do nothing returning create_datetime`, digest).
			Scan(detached, &first)
		if err == nil {
			return nil, first.settleOrRetry(detached, db, act(detached))
		}
		if !errors.Is(err, sql.ErrNoRows) {
			return nil, fmt.Errorf("record the submission: %w", err)
		}
		if answer, err := storedAnswer(ctx, db, digest); answer != nil || err != nil {
			return answer, err
		}
		if err := timing.Sleep(ctx, pollInterval); err != nil {
			return nil, err
		}
	}
}

// deleteExpired deletes a batch of old submissions. It skips locked rows, so that submissions do not queue behind each other.
func deleteExpired(ctx context.Context, db bun.IDB) error {
	_, err := db.ExecContext(ctx, `
		delete from sluice.form_submission where digest = any (array(
			select digest from sluice.form_submission where create_datetime < now() - ? * interval '1 second'
			order by create_datetime limit ? for update skip locked))`, retention.Seconds(), expiryBatchSize)
	if err != nil {
		return fmt.Errorf("forget old submissions: %w", err)
	}
	return nil
}

// claim is the row of a first submission. Its time tells it from a later claim of the same digest.
type claim struct {
	Digest  []byte    `bun:"digest"`
	Created time.Time `bun:"create_datetime"`
}

// settleOrRetry is settle, and goes on trying in the background if that fails. Otherwise a request that met an outage of
// PostgreSQL would be told to come again, and then be refused for a day.
func (c claim) settleOrRetry(ctx context.Context, db bun.IDB, answer *Answer) error {
	err := c.settle(ctx, db, answer)
	if err != nil {
		go func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), retryTimeout)
			defer cancel()
			for timing.Sleep(ctx, retryInterval) == nil {
				if c.settle(ctx, db, answer) == nil {
					return
				}
			}
		}()
	}
	return err
}

// settle stores the answer of a claim, or gives the claim up if the answer is nil.
func (c claim) settle(ctx context.Context, db bun.IDB, answer *Answer) (err error) {
	if answer == nil {
		_, err = db.ExecContext(ctx, `delete from sluice.form_submission where digest = ? and create_datetime = ?`, c.Digest, c.Created)
	} else {
		_, err = db.ExecContext(ctx, `update sluice.form_submission set status = ?, location = ?, page = ?, content = ? where digest = ?`,
			answer.Status, answer.Location, answer.Page, answer.Content, c.Digest)
	}
	if err != nil {
		return fmt.Errorf("store the submission's answer: %w", err)
	}
	return nil
}

// storedAnswer returns nil while the first submission is under way, and after it has given its claim up.
func storedAnswer(ctx context.Context, db bun.IDB, digest []byte) (*Answer, error) {
	var stored struct {
		Answer
		Overdue bool `bun:"overdue"`
	}
	err := db.NewRaw(`
		select coalesce(status, 0) as status, location, page, content, create_datetime < now() - ? * interval '1 second' as overdue
		from sluice.form_submission where digest = ?`, maxRepeatWait.Seconds(), digest).Scan(ctx, &stored)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read the first submission's answer: %w", err)
	case stored.Status != 0:
		return &stored.Answer, nil
	case stored.Overdue:
		return nil, ErrUnanswered
	default:
		return nil, nil
	}
}

// ErrKeyReused is the error of a request that has the key of a different one.
var ErrKeyReused = fault.Invalid.New("this Idempotency-Key was used for another request: give each request a key of its own")

// Key identifies a request with an Idempotency-Key. The zero Key stands for a request without one.
type Key struct {
	// Digest is what KeyDigest returns, and Content is a digest of the request.
	Digest, Content []byte
}

// KeyDigest identifies an Idempotency-Key. Each user, role and tenant has keys of its own.
func KeyDigest(actor access.Actor, key string) []byte {
	digest := sha256.Sum256(fmt.Appendf(nil, "key %q", []string{actor.Name, actor.Role.String(), actor.Tenant.String(), key}))
	return digest[:]
}

// CreateOnce is Once for a request that creates one thing in the transaction tx. The key commits together with that thing, so a
// repeat always learns the outcome. create returns the thing's id, and is not called for a repeat.
func CreateOnce(ctx context.Context, tx bun.IDB, key Key, create func() (string, error)) (id string, repeated bool, err error) {
	if key.Digest == nil {
		id, err = create()
		return id, false, err
	}
	if err := deleteExpired(ctx, tx); err != nil {
		return "", false, err
	}
	// The update changes nothing. It waits for a transaction that has just taken the key, and returns that one's row.
	var stored Answer
	err = tx.NewRaw(`
		insert into sluice.form_submission (digest, content) values (?, ?) on conflict (digest) do update set digest = excluded.digest
		returning location, content`, key.Digest, key.Content).Scan(ctx, &stored)
	switch {
	case err != nil:
		return "", false, fmt.Errorf("record the Idempotency-Key: %w", err)
	case !bytes.Equal(stored.Content, key.Content):
		return "", false, ErrKeyReused
	case stored.Location != "":
		return stored.Location, true, nil
	}
	if id, err = create(); err != nil {
		return "", false, err
	}
	return id, false, claim{Digest: key.Digest}.settle(ctx, tx, &Answer{Status: http.StatusCreated, Location: id, Content: key.Content})
}
