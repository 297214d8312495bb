package connect_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/connect"
)

func TestALinkNamesTheOtherHostsThatItDoesNotVerify(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]string{
		"postgres://u:p@db.test/d":                     "db.test",
		"postgres://a.test,b.test/d?sslmode=require":   "a.test b.test",
		"postgres://db.test/d?sslmode=verify-ca":       "",
		"postgres://db.test/d?sslmode=verify-full":     "",
		"postgres://u@/d?host=/run/postgresql":         "",
		"mysql://u:p@db.test/d":                        "db.test",
		"mariadb://db.test/d?tls=skip-verify":          "db.test",
		"mysql://db.test/d?tls=true":                   "",
		"mysql://db.test/d?ca=/on/the/worker.pem":      "",
		"mysql://[::1]:3306/d":                         "",
		"redis://:p@r.test:6379/0":                     "r.test",
		"redis-sentinel://a.test:1,localhost:2?master": "a.test",
		"rediss://r.test?skip_verify=true":             "r.test",
		"rediss://r.test?ca=/ca.pem":                   "",
		"unix:///run/redis.sock":                       "",
		"neo4j+ssc://u:p@graph.test":                   "graph.test",
		"bolt+s://graph.test":                          "",
		"http://hook.test/a@b":                         "hook.test",
		"http://127.0.0.1:9200":                        "",
		"https://hook.test":                            "",
	} {
		link, err := connect.LinkOf(url)
		require.NoError(t, err, url)
		assert.Equal(t, want, strings.Join(link.Unverified(), " "), url)
	}
}
