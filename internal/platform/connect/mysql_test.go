package connect_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
)

func TestAMySQLURLIsRead(t *testing.T) {
	t.Parallel()
	config, _, err := connect.ParseMySQL("mariadb://ada:p%2F@ss@[::1]/shop%40home?tls=true")
	require.NoError(t, err)
	assert.Equal(t, []string{"ada", "p/@ss", "[::1]:3306", "shop@home", "true"},
		[]string{config.User, config.Passwd, config.Addr, config.DBName, config.TLSConfig})
}

func TestABadMySQLURLIsRefusedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]string{
		"ada:hunter2@tcp(db:3306)/shop":                      "not of the form",
		"postgres://ada:hunter2@db/shop":                     "not of the form",
		"mysql://ada:hunter2%@db/shop":                       "percent-encoded",
		"mysql://ada:12?hunter2@db/shop":                     "percent-encoded",
		"mysql://ada:12/hunter2@db/shop":                     "percent-encoded",
		"mysql://ada:12#hunter2@db/shop":                     "percent-encoded",
		"mysql://ada:hunter2@db/shop?tls=yes":                "tls in the URL must be",
		"mysql://ada:hunter2@db/shop?ca=a.pem&tls=preferred": "checks no certificate",
		"mysql://ada:hunter2@db/shop?ca=missing.pem":         "no such file",
		"mysql://ada:hunter2@db/shop?ca=":                    "must name a file",
		"mysql://ada:hunter2@db/shop?tls=true;ca=a.pem":      "join them with &",
		"mysql://ada:hunter2@db/shop?allowAllFiles=true":     "the parameter allowAllFiles",
	} {
		_, err := connect.MySQLConnector(url)
		require.ErrorContains(t, err, want, url)
		assert.Equal(t, fault.Invalid, fault.KindOf(err), url)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
