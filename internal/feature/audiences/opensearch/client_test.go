package opensearch_test

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/feature/audiences/opensearch"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/secret"
)

// guarded stands in for the security plugin: TLS, the user ada with the password s3/cret, and a path.
func guarded(t *testing.T, server string) (host, ca string) {
	proxy := http.StripPrefix("/search", proxyTo(t, server, unchanged))
	guard := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch user, password, _ := r.BasicAuth(); {
		case user != "ada" || password != "s3/cret":
			w.WriteHeader(http.StatusUnauthorized)
		case !strings.HasPrefix(r.URL.Path, "/search/"):
			http.Redirect(w, r, "/search/", http.StatusFound)
		case strings.HasSuffix(r.URL.Path, "point_in_time"):
			w.WriteHeader(http.StatusForbidden)
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(guard.Close)
	ca = filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: guard.Certificate().Raw}), 0o600))
	return guard.Listener.Addr().String(), ca
}

func TestTLSAPasswordAndAPath(t *testing.T) {
	t.Parallel()
	i := numbered(t, 250)
	host, ca := guarded(t, i.server)
	address := "https://ada:s3%2Fcret@" + host + "/search/?ca=" + ca
	greeting, err := opensearch.Greet(t.Context(), address)
	require.NoError(t, err)
	assert.Contains(t, greeting, "OpenSearch 3.5.0")
	rows, err := count(t, open(t, address, i.name, "id"), dataset.Query{})
	require.NoError(t, err)
	assert.Equal(t, 250, rows, "a user who may take no point in time scrolls")

	for wrong, why := range map[string]string{
		"https://ada:s3cret@" + host + "/search?ca=" + ca:      "refused the password of the user ada",
		"https://" + host + "/search?ca=" + ca:                 "the URL has none",
		"https://ada:s3%2Fcret@" + host + "/search":            "add ?ca=",
		"https://ada:s3%2Fcret@" + host + "?ca=" + ca:          "redirects",
		"https://ada:s3%2Fcret@" + host + "?ca=" + ca + ".not": "cannot read the ca=",
		"https://ada:s3%2Fcret@" + host + "?key=s3cret":        "no parameter but ca=",
		"http://ada:s3%2Fcret@" + host + "?ca=" + ca:           "no TLS",
		"https://ada:s3%cret@" + host:                          "not of the form",
	} {
		_, greeted := opensearch.Greet(t.Context(), wrong)
		_, opened := tryOpen(t, wrong, i.name, "id")
		for _, err := range []error{greeted, opened} {
			require.ErrorContains(t, err, why)
			assert.NotContains(t, err.Error(), "cret")
			assert.False(t, fault.Transient(err), err)
		}
	}
}

func TestAnAPIKey(t *testing.T) {
	t.Parallel()
	i := numbered(t, 3)
	const encoded = "aWQ6czNjcmV0IQ==" // of id:s3cret!
	proxy := proxyTo(t, asElasticsearch(t, i.server), unchanged)
	host := strings.TrimPrefix(serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "ApiKey "+encoded {
			proxy.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})), "http://")
	for _, key := range []string{encoded, "id:s3cret!"} {
		address := "http://:" + secret.EscapeInURL(key) + "@" + host
		greeting, err := opensearch.Greet(t.Context(), address)
		require.NoError(t, err, "a key needs no cluster privilege")
		assert.Equal(t, "Elasticsearch", greeting)
		rows, err := count(t, open(t, address, i.name, "id"), dataset.Query{})
		require.NoError(t, err)
		assert.Equal(t, 3, rows)
	}
	_, err := tryOpen(t, "http://:wrong@"+host, i.name, "id")
	require.EqualError(t, err, "the server refused the API key: it may have expired")
}

func TestAMissingIndexIsRefusedByName(t *testing.T) {
	t.Parallel()
	i := numbered(t, 0)
	for table, missing := range map[string]string{"nope": "nope", "nope-*": "nope-*", i.name + ",nope": "nope", "a/b?c": "a/b?c"} {
		_, err := tryOpen(t, i.server, table, "id")
		require.EqualError(t, err, "there is no index or alias "+missing)
		assert.Equal(t, fault.NotFound, fault.KindOf(err))
	}
	_, err := tryOpen(t, i.server, "_nodes", "id")
	require.ErrorContains(t, err, "not the name of an index")
}
