package sluice_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/migrations"
	"github.com/sluice/sluice/worker"
)

func TestAClientOfAnotherRoleNeedsOnlyTheGrantsThatItsErrorNames(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	testbed.Exec(t, site.DB, `create role storefront login`)
	options := sluice.ClientOptions{DatabaseURL: strings.Replace(site.DatabaseURL, "//sluice@", "//storefront@", 1), RedisURL: site.Redis.URL()}
	_, err := sluice.NewClient(t.Context(), options)
	require.ErrorContains(t, err, migrations.ClientGrants("storefront"))

	testbed.Exec(t, site.DB, migrations.ClientGrants("storefront"))
	client, err := sluice.NewClient(t.Context(), options)
	require.NoError(t, err)
	defer client.Close()
	for _, duplicate := range []bool{false, true} {
		enqueued, err := client.Enqueue(t.Context(), Ship.Request(Order{1}, worker.WithUniqueKey("k")))
		require.NoError(t, err)
		assert.Equal(t, duplicate, enqueued.Duplicate)
	}
}
