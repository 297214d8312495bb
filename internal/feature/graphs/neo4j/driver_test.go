package neo4j

import (
	"net/http"
	"net/http/httptest"
	"testing"

	bolt "github.com/neo4j/neo4j-go-driver/v5/neo4j"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	for url, want := range map[string]address{
		"bolt://db": {"bolt://db", bolt.NoAuth(), ""},
		"neo4j+s://ada:p%40ss%2F@db:7688/jobs?policy=eu": {"neo4j+s://db:7688?policy=eu", bolt.BasicAuth("ada", "p@ss/", ""), "jobs"},
	} {
		got, err := parse(url)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, url := range []string{
		"hunter2", "neo4j://ada:hunter2%@db", "neo4j://ada:hunter2", "neo4j://ada:1/hunter2@db", "neo4j://ada:1?hunter2@db",
		"neo4j://ada:1#hunter2@db", "neo4j://db?password=hunter2",
	} {
		_, err := parse(url)
		assert.Equal(t, errURL, err, url)
	}
}

func TestAFailureToConnectKeepsThePasswordOut(t *testing.T) {
	web := httptest.NewServer(http.NotFoundHandler())
	host := web.Listener.Addr().String()
	web.Close()
	for scheme, want := range map[string]string{"bolt": "cannot connect", "neo4j": "cannot connect", "https": "is not supported"} {
		_, err := Open(t.Context(), scheme+"://ada:hunter2@"+host+"/jobs")
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
