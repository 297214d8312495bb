package console

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/models"
)

func TestARunHasOneResultWhereSeveralFeaturesOfferOne(t *testing.T) {
	t.Parallel()
	slots := `{{define "result:a"}}{{end}}{{define "result:b"}}5 members{{end}}{{define "result:c"}}10 rows{{end}}`
	c := New(Config{}, Section{Files: fstest.MapFS{"templates/slots.html": {Data: []byte(slots)}}})
	var html strings.Builder
	require.NoError(t, c.newLocales()[english].templates().ExecuteTemplate(&html, "result", models.Run{Status: models.RunSucceeded}))
	assert.Equal(t, "5 members", html.String())
}
