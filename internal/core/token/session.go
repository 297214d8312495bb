package token

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/models"
)

// Cookie is the name of the console's cookie.
const Cookie = "sluice_session"

const (
	linkLifetime    = 24 * time.Hour
	sessionLifetime = 30 * 24 * time.Hour
)

// Link issues the secret of a link that signs the actor in once. Unless always is set, it returns "" if a link has ever been issued.
func (s *Service) Link(ctx context.Context, actor access.Actor, always bool) (string, error) {
	before, err := s.DB.NewSelect().Model((*models.Token)(nil)).Where("kind = ?", models.Link).Exists(ctx)
	if err != nil || before && !always {
		return "", err
	}
	issued, err := s.create(ctx, actor, models.Link, Request{User: actor.Name, Role: actor.Role, Lasts: linkLifetime})
	if err != nil {
		return "", err
	}
	return issued.Secret, nil
}

// SignIn opens a session with a bearer token or a link. The session expires no later than the token, and a link is used up.
func (s *Service) SignIn(ctx context.Context, kind models.TokenKind, secret string) (session *Issued, err error) {
	err = s.DB.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
		parent := &models.Token{}
		err := tx.NewRaw(`
			update sluice.token set revoke_datetime = case kind when 'link' then now() end
			where hash = ? and kind = ? and `+isValidSQL+` returning *`, hash(strings.TrimSpace(secret)), kind).Scan(ctx, parent)
		if errors.Is(err, sql.ErrNoRows) {
			return ErrUnknown
		}
		if err == nil {
			_, err = tx.ExecContext(ctx, `delete from sluice.token where kind = 'session' and expire_datetime < now()`)
		}
		if err != nil {
			return err
		}
		token := models.Token{
			Kind: models.Session, ParentID: parent.ID, User: parent.User, Role: parent.Role, Tenant: parent.Tenant, Expires: time.Now().Add(sessionLifetime),
		}
		if kind == models.Bearer && !parent.Expires.IsZero() && parent.Expires.Before(token.Expires) {
			token.Expires = parent.Expires
		}
		if session, err = issue(ctx, tx, token); err != nil {
			return err
		}
		return access.Actor{Name: parent.User, Tenant: access.Tenant(parent.Tenant)}.Audit(ctx, tx, "session.open", session.ID)
	})
	return session, err
}

// SignOut ends a session.
func (s *Service) SignOut(ctx context.Context, secret string) error {
	return s.DB.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
		var ended []models.Token
		err := tx.NewRaw(`delete from sluice.token where hash = ? and kind = 'session' returning *`, hash(secret)).Scan(ctx, &ended)
		if err != nil || len(ended) == 0 {
			return err
		}
		return access.Actor{Name: ended[0].User, Tenant: access.Tenant(ended[0].Tenant)}.Audit(ctx, tx, "session.close", ended[0].ID)
	})
}

// Actor returns who sent a request: by its bearer token if it has one, and otherwise by its session.
func (s *Service) Actor(request *http.Request) (access.Actor, error) {
	if scheme, secret, _ := strings.Cut(request.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return s.authenticate(request.Context(), models.Bearer, strings.TrimSpace(secret))
	}
	cookie, err := request.Cookie(Cookie)
	if err != nil {
		return access.Actor{}, ErrUnknown
	}
	return s.authenticate(request.Context(), models.Session, cookie.Value)
}
