package secret_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/secret"
)

func TestAReferenceReadsItsVariable(t *testing.T) {
	t.Parallel()
	store := secret.FromEnv(map[string]string{"SLUICE_SECRET_HUB": " made-up\n", "SLUICE_SECRET_BLANK": " ", "OTHER": "x"})
	assert.Equal(t, secret.Store{"SLUICE_SECRET_HUB": "made-up", "SLUICE_SECRET_BLANK": ""}, store)

	for text, want := range map[string]string{"${secret:HUB}": "made-up", "": ""} {
		var ref secret.Ref
		require.NoError(t, ref.UnmarshalText([]byte(text)))
		value, err := store.Value(ref)
		require.NoError(t, err)
		assert.Equal(t, want, value)
	}
	for _, name := range []string{"BLANK", "OTHER"} {
		ref, err := secret.Named(name)
		require.NoError(t, err)
		_, err = store.Value(ref)
		require.ErrorContains(t, err, "SLUICE_SECRET_"+name+" is not set")
		assert.Equal(t, fault.Invalid, fault.KindOf(err))
	}
}

func TestAValueInPlaceOfAReferenceIsRefusedAndNotRepeated(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"made-up", "${secret:made-up}", "${secret:A}made-up", "made-up\n${secret:A}"} {
		_, named := secret.Named(text)
		_, read := secret.Store{}.Value(secret.Ref(text))
		for _, err := range []error{named, read, new(secret.Ref).UnmarshalText([]byte(text))} {
			require.ErrorContains(t, err, "SLUICE_SECRET_NAME")
			assert.NotContains(t, err.Error(), "made-up")
		}
	}
}

func TestRedactor(t *testing.T) {
	t.Parallel()
	redact := secret.Store{"A": "walnut", "B": "walnut-tree", "SLUICE_SECRET_C": "pin", "SLUICE_SECRET_G": "a@b!", "path": "/", "D": "", "E": `p@ss "w/rd"`, "F": "ada:hazelnut"}.Redactor()
	for text, want := range map[string]string{
		"ada:hazelnut, ada, hazelnut": "[secret], ada, [secret]",
		"walnut, walnut-tree, walnut": "[secret], [secret], [secret]",
		"key=pin, a spin/pinned":      "key=[secret], a spin/pinned",
		"a@b!c a%40b%21":              "[secret]c [secret]",
		`raw p@ss "w/rd"`:             "raw [secret]",
		`quoted "p@ss \"w/rd\""`:      `quoted "[secret]"`,
		"?key=p%40ss+%22w%2Frd%22":    "?key=[secret]",
		"//u:p%40ss%20%22w%2Frd%22@h": "//u:[secret]@h",
	} {
		assert.Equal(t, want, redact(text))
	}
	assert.Equal(t, "walnut", secret.Store{}.Redactor()("walnut"))
}
