// Package token issues and checks the bearer tokens, sign-in links and sessions that authenticate HTTP requests.
//
// A token is 130 random bits, shown once and stored as a hash. Each request looks it up, so that a revocation holds on
// every server at once.
package token

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

const (
	secretPrefix  = "sluice_" // so that people and scanners can tell what it is
	maxUserLength = 64
)

// ErrUnknown is the error of a token that is missing, wrong, expired or revoked. It does not say which.
var ErrUnknown = fault.Unauthenticated.New("the token is missing, wrong, expired or revoked: `sluice token create` makes one")

const isValidSQL = `revoke_datetime is null and (expire_datetime is null or expire_datetime > now())`

// Service has the operations of this package.
type Service struct{ DB *bun.DB }

// Request asks for a token.
type Request struct {
	User   string
	Role   access.Role
	Tenant access.Tenant
	// Lasts is 0 for a token that never expires.
	Lasts time.Duration
}

// Issued is a new token, with the secret that is never shown again.
type Issued struct {
	models.Token
	Secret string `json:"token"`
}

// Create issues a bearer token.
func (s *Service) Create(ctx context.Context, actor access.Actor, request Request) (*Issued, error) {
	return s.create(ctx, actor, models.Bearer, request)
}

func (s *Service) create(ctx context.Context, actor access.Actor, kind models.TokenKind, request Request) (issued *Issued, err error) {
	if err := actor.Require(access.Admin); err != nil {
		return nil, err
	}
	user := strings.TrimSpace(request.User)
	if user == "" || !utf8.ValidString(user) || utf8.RuneCountInString(user) > maxUserLength || strings.ContainsFunc(user, unicode.IsControl) {
		return nil, fault.Usage.New("a token needs a user's name of up to %d characters", maxUserLength)
	}
	if request.Role == 0 {
		return nil, fault.Usage.New("a token needs a role: viewer, operator or admin")
	}
	token := models.Token{Kind: kind, User: user, Role: request.Role.String(), Tenant: request.Tenant.String()}
	if request.Lasts > 0 {
		token.Expires = time.Now().Add(request.Lasts)
	}
	err = s.DB.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
		if issued, err = issue(ctx, tx, token); err != nil {
			return err
		}
		return actor.Audit(ctx, tx, "token.create", issued.ID)
	})
	return issued, err
}

func issue(ctx context.Context, tx bun.IDB, token models.Token) (*Issued, error) {
	issued := &Issued{token, secretPrefix + rand.Text()}
	issued.ID, issued.Hash = models.NewID(), hash(issued.Secret)
	return issued, tx.NewInsert().Model(&issued.Token).Returning("*").Scan(ctx)
}

// List returns the tokens and sessions that are valid, the newest first.
func (s *Service) List(ctx context.Context, actor access.Actor) ([]models.Token, error) {
	if err := actor.Require(access.Admin); err != nil {
		return nil, err
	}
	tokens := []models.Token{}
	err := s.DB.NewSelect().Model(&tokens).Where(isValidSQL).OrderExpr("create_datetime desc").Scan(ctx)
	return tokens, err
}

// Revoke ends a token, and the sessions that were opened with it. ref is its id, or the token itself.
func (s *Service) Revoke(ctx context.Context, actor access.Actor, ref string) (*models.Token, error) {
	if err := actor.Require(access.Admin); err != nil {
		return nil, err
	}
	token := &models.Token{}
	if strings.HasPrefix(ref, secretPrefix) {
		ref = hash(ref) // statements show in the server's log
	}
	err := s.DB.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
		err := tx.NewRaw(`update sluice.token set revoke_datetime = coalesce(revoke_datetime, now()) where ? in (id, hash) returning *`,
			connect.Text(ref)).Scan(ctx, token)
		if errors.Is(err, sql.ErrNoRows) {
			return fault.NotFound.New("there is no such token: `sluice token list` shows their ids")
		}
		if err == nil {
			_, err = tx.ExecContext(ctx, `delete from sluice.token where parent_id = ?`, token.ID)
		}
		if err != nil {
			return err
		}
		return actor.Audit(ctx, tx, "token.revoke", token.ID)
	})
	return token, err
}

// authenticate returns who holds a token of that kind.
func (s *Service) authenticate(ctx context.Context, kind models.TokenKind, secret string) (access.Actor, error) {
	if !strings.HasPrefix(secret, secretPrefix) {
		return access.Actor{}, ErrUnknown
	}
	token := &models.Token{}
	err := s.DB.NewSelect().Model(token).Where("hash = ? and kind = ? and "+isValidSQL, hash(secret), kind).Scan(ctx)
	if errors.Is(err, sql.ErrNoRows) {
		return access.Actor{}, ErrUnknown
	}
	if errors.Is(err, connect.ErrBusy) {
		return access.Actor{}, err
	}
	if err != nil {
		return access.Actor{}, fault.Unavailable.Public("cannot check the token, since PostgreSQL does not answer")
	}
	actor := access.Actor{Name: token.User, Tenant: access.Tenant(token.Tenant)}
	err = actor.Role.UnmarshalText([]byte(token.Role))
	return actor, err
}

// hash is what the database keeps in place of a secret.
func hash(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }
