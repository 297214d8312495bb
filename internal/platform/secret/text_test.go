package secret_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/secret"
)

func TestASecretIsEscapedWhereItIsPartOfAURL(t *testing.T) {
	t.Parallel()
	store := secret.Store{"SLUICE_SECRET_A": "p@ss &/${secret:URL}", "SLUICE_SECRET_URL": "https://h/a?b=c"}
	for text, want := range map[secret.Text][2]string{
		"${secret:URL}":       {"https://h/a?b=c", "[secret]"},
		"//u:${secret:A}@h/a": {"//u:p%40ss%20%26%2F%24%7Bsecret%3AURL%7D@h/a", "//u:[secret]@h/a"},
	} {
		expanded, err := store.ExpandURL(text)
		require.NoError(t, err)
		assert.Equal(t, want, [2]string{expanded, store.Redactor()(expanded)})
	}
	expanded, err := store.Expand("Bearer ${secret:A}", nil)
	require.NoError(t, err)
	assert.Equal(t, "Bearer p@ss &/${secret:URL}", expanded)
	_, err = store.Expand("${secret:B} ${secret:A}", nil)
	require.ErrorContains(t, err, "SLUICE_SECRET_B is not set")
}

func TestAMisspelledReferenceIsRefused(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"{secret:A}", "${secret:a-b}", "${Secret:A}", "${secret:A} ${secret: B}"} {
		assert.ErrorContains(t, new(secret.Text).UnmarshalText([]byte(text)), "is written ${secret:NAME}", text)
	}
}

func TestCheckURL(t *testing.T) {
	t.Parallel()
	for _, text := range []secret.Text{"${secret:A}", "postgres://u:${secret:A}@h:${secret:B}/d", "postgres://u@/d?password=${secret:A}"} {
		require.NoError(t, text.CheckURL("postgres"))
	}
	for text, want := range map[secret.Text]string{
		"postgres://u:made-up@h":            "never stored",
		"postgres://u:made-up${secret:A}@h": "never stored",
		"postgres://h?password=made-up":     "never stored",
		"postgres://u:made-up/@h":           "starts with postgres://",
		"postgres:made-up":                  "starts with postgres://",
		"host=h password=made-up":           "starts with postgres://",
	} {
		err := text.CheckURL("postgres")
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "made-up")
	}
}

func TestCheckURLWantsSparksTokenFromASecret(t *testing.T) {
	t.Parallel()
	for _, text := range []secret.Text{"sc://h:15002", "sc://h/;user_id=ada;token=${secret:A};use_ssl=true"} {
		require.NoError(t, text.CheckURL("sc"))
	}
	for _, text := range []secret.Text{
		"sc://h/;token=made-up", "sc://h/;use_ssl=true;Token=made-up${secret:A}", "sc://h?token=made-up", "sc://h/;authorization=made-up",
	} {
		err := text.CheckURL("sc")
		require.ErrorContains(t, err, "never stored", text)
		assert.NotContains(t, err.Error(), "made-up")
	}
}
