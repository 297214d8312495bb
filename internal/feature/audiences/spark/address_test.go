package spark_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/audiences/spark"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/testbed"
)

func TestATokenLeavesTheMachineOnlyOverTLSUnlessToldOtherwise(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]bool{
		"sc://lake.example": false, "sc://lake.example:443/;use_ssl=true": true, "sc://lake.example/;token=a": true,
		"sc://lake.example/;token=a;use_ssl=false": false, "sc://localhost/;token=a": false, "sc://[::1]:1/;token=a": false,
	} {
		secure, err := spark.Secure(url)
		require.NoError(t, err)
		assert.Equal(t, want, secure, url)
	}
}

func TestABadURLIsRefusedAndNotRepeated(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]string{
		"http://h/;token=made-up": "must be like", "sc://me:made-up@h": "must be like", "sc://h?token=made-up": "must be like",
		"sc://h/;made-up": "must be like", "sc://h/;token=made-up%0A": "printable ASCII", "sc://h/;use_ssl=made-up": "true or false",
		"sc://h/;session_id=made-up": "session_id",
	} {
		_, err := spark.Secure(url)
		require.ErrorContains(t, err, want, url)
		assert.NotContains(t, err.Error(), "made-up")
	}
}

func TestGreet(t *testing.T) {
	t.Parallel()
	url := testbed.SparkURL(t)
	server, err := spark.Greet(t.Context(), url)
	require.NoError(t, err)
	assert.Regexp(t, `^Spark 4\.\d+\.\d+$`, server)

	for _, parameter := range []string{"token=made-up", "user_id=ada"} {
		_, err = spark.Greet(t.Context(), strings.Replace(url, "token="+testbed.SparkToken, parameter, 1))
		require.ErrorContains(t, err, "the token in the URL is wrong or missing")
		assert.Equal(t, fault.Forbidden, fault.KindOf(err))
		assert.NotContains(t, err.Error(), "made-up")
	}

	relay := testbed.NewRelay(t, url)
	relay.CutAfter(0)
	_, err = spark.Greet(t.Context(), relay.URL)
	require.ErrorContains(t, err, "no answer from Spark")
	assert.Equal(t, fault.Unavailable, fault.KindOf(err))
}
