package console

import (
	"errors"
	"net/http"
	"regexp"
	"time"

	"github.com/sluice/sluice/internal/core/token"
	"github.com/sluice/sluice/models"
)

var (
	// A browser takes // and /\ for the start of another site's address, and drops tabs and line breaks first.
	ownPath = regexp.MustCompile(`^/([^/\\\s][^\\\s]*)?$`)
	choice  = regexp.MustCompile(`^[A-Za-z-]{1,10}$`)
)

// next is where the user was going, if that is on this site.
func (v *visit) next() string {
	if path := v.form("next"); ownPath.MatchString(path) {
		return path
	}
	return "/"
}

type signInForm struct{ Next, Refused string }

func signInPage(v *visit) error {
	// Its links choose a language.
	v.keepPreferences()
	if code := v.form("code"); code != "" && v.r.Method == http.MethodGet { // a HEAD is no person
		return v.open(models.Link, code, "That link has been used, or has expired.")
	}
	return v.show("sign-in", v.pages.say("Sign in"), signInForm{Next: v.next()})
}

func signIn(v *visit) error {
	return v.open(models.Bearer, v.r.PostForm.Get("token"), "That token is wrong, expired or revoked.")
}

func (v *visit) open(kind models.TokenKind, secret, refusal string) error {
	session, err := v.Tokens.SignIn(v.ctx, kind, secret)
	if errors.Is(err, token.ErrUnknown) {
		return v.showAs(http.StatusUnauthorized, "sign-in", v.pages.say("Sign in"), signInForm{v.next(), v.pages.say(refusal)})
	}
	if err == nil {
		v.setCookie(token.Cookie, session.Secret, session.Expires)
	}
	return v.then(v.next(), err)
}

func signOut(v *visit) (err error) {
	if cookie, missing := v.r.Cookie(token.Cookie); missing == nil {
		err = v.Tokens.SignOut(v.ctx, cookie.Value)
	}
	v.setCookie(token.Cookie, "", time.Unix(1, 0))
	return v.then("/sign-in", err)
}

func (v *visit) setCookie(name, value string, expires time.Time) {
	http.SetCookie(v.w, &http.Cookie{ //nolint:gosec // on plain HTTP, as on loopback, a browser may drop a secure cookie
		Name: name, Value: value, Path: "/", Expires: expires, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: v.r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

func setPreferences(v *visit) error {
	v.keepPreferences()
	return v.then(v.next(), nil)
}

func (v *visit) keepPreferences() {
	for _, name := range []string{"language", "theme"} {
		if value := v.form(name); choice.MatchString(value) {
			v.setCookie("sluice_"+name, value, time.Now().AddDate(1, 0, 0))
		}
	}
}

func preference(r *http.Request, name string) string {
	if cookie, err := r.Cookie("sluice_" + name); err == nil {
		return cookie.Value
	}
	return ""
}
