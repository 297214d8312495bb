package submission

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/platform/fault"
)

// ErrKeyReused is the error of a request that has the key of a different one.
var ErrKeyReused = fault.Invalid.New("this Idempotency-Key was used for another request: give each request a key of its own")

// Key stands for a request with an Idempotency-Key. The zero Key stands for a request without one.
type Key struct {
	// Digest is what KeyDigest returns, and Content is a digest of the request.
	Digest, Content []byte
}

// KeyDigest identifies an Idempotency-Key. Each user, role and tenant has keys of its own.
func KeyDigest(actor access.Actor, key string) []byte {
	digest := sha256.Sum256(fmt.Appendf(nil, "key %q", []string{actor.Name, actor.Role.String(), actor.Tenant.String(), key}))
	return digest[:]
}

// CreateOnce is Once for a request that creates one thing in the transaction tx. The key commits with that thing or not at
// all, so a repeat is never left in doubt. create returns the thing's id, and is not called for a repeat.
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
