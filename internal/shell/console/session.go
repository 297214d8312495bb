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
	// LocalPath matches a path on this site. A browser takes // and /\ for the start of another site's address, and drops tabs and line breaks first.
	LocalPath       = regexp.MustCompile(`^/([^/\\\s][^\\\s]*)?$`)
	preferenceValue = regexp.MustCompile(`^[A-Za-z-]{1,10}$`)
)

// NextPath returns the path that the user was going to. It returns "/" if that is not on this site.
func (v *Visit) NextPath() string {
	if path := v.Form("next"); LocalPath.MatchString(path) {
		return path
	}
	return "/"
}

type signInForm struct{ Next, Refused string }

func signInPage(v *Visit) error {
	// The page's links choose a language.
	v.keepPreferences()
	if code := v.Form("code"); code != "" && v.Request.Method == http.MethodGet { // a link checker's HEAD must not use up the link
		return v.openSession(models.Link, code, "That link has been used, or has expired.")
	}
	return v.Show("sign-in", v.Say("Sign in"), signInForm{Next: v.NextPath()})
}

func signIn(v *Visit) error {
	return v.openSession(models.Bearer, v.Request.PostForm.Get("token"), "That token is wrong, expired or revoked.")
}

func (v *Visit) openSession(kind models.TokenKind, secret, refusal string) error {
	session, err := v.Tokens.SignIn(v.Context, kind, secret)
	if errors.Is(err, token.ErrUnknown) {
		return v.ShowWithStatus(http.StatusUnauthorized, "sign-in", v.Say("Sign in"), signInForm{v.NextPath(), v.Say(refusal)})
	}
	if err == nil {
		v.setCookie(token.Cookie, session.Secret, session.Expires)
	}
	return v.RedirectOrFail(v.NextPath(), err)
}

func signOut(v *Visit) (err error) {
	if cookie, missing := v.Request.Cookie(token.Cookie); missing == nil {
		err = v.Tokens.SignOut(v.Context, cookie.Value)
	}
	v.setCookie(token.Cookie, "", time.Unix(1, 0))
	return v.RedirectOrFail("/sign-in", err)
}

func (v *Visit) setCookie(name, value string, expires time.Time) {
	http.SetCookie(v.Writer, &http.Cookie{ //nolint:gosec // on plain HTTP, as on loopback, a browser may drop a secure cookie
		Name: name, Value: value, Path: "/", Expires: expires, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: v.Request.Header.Get("X-Forwarded-Proto") == "https",
	})
}

func setPreferences(v *Visit) error {
	v.keepPreferences()
	return v.RedirectOrFail(v.NextPath(), nil)
}

func (v *Visit) keepPreferences() {
	for _, name := range []string{"language", "theme"} {
		if value := v.Form(name); preferenceValue.MatchString(value) {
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
