package source_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/source"
)

func TestLocationGivesTheURIs(t *testing.T) {
	t.Parallel()
	for location, want := range map[string]string{
		"https://Git.Example.com/alpha/data.git/": "data://alpha@git.example.com/alpha/data/f.zip",
		"http://127.0.0.1:8080/team/sub/data":     "data://team@127.0.0.1:8080/team/sub/data/f.zip",
		"https://example.com/a%40b/data":          "data://a%40b@example.com/a@b/data/f.zip",
		"../my data/":                             "data://" + access.Login() + "@localhost/" + access.Login() + "/my%20data/f.zip",
	} {
		located, err := source.Locate(location, "/srv/plans")
		require.NoError(t, err)
		origin, err := source.OriginOf(located)
		require.NoError(t, err)
		assert.Equal(t, want, origin.URI("f.zip"))
	}
}

func TestBadLocationIsRefusedWithoutBeingRepeated(t *testing.T) {
	t.Parallel()
	for location, want := range map[string]string{
		"https://hunter2@example.com/a/b":       "--token-secret",
		"https://example.com/a/b?token=hunter2": "--token-secret",
		"https://a:hunter2/@example.com/a/b":    "https:// URL",
		"ssh://example.com/hunter2/b":           "https:// URL",
		"hunter2@example.com:a/b.git":           "https:// URL",
	} {
		_, err := source.Locate(location, "")
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestBadOriginIsRefused(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"", "host/user", "host//repo", "host/../repo", "a b/user/repo", "system/user/repo", "System-UI/user/repo",
		"host/user/" + strings.Repeat("长", 30), "host/user/\xb3\xa4", "host/us\x00er/repo",
	} {
		assert.Error(t, new(source.Origin).UnmarshalText([]byte(text)), "%q", text)
	}
}
