package pipeline_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed"
)

func TestAListThatLeavesOutAPipelineNeedsALook(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t)
	s = s.With("SLUICE_SECRET_GONE=" + strings.Replace(s.DatabaseURL, "test_", "gone_", 1))
	testbed.Exec(t, s.DB, `
		insert into sluice.resource (id, key, kind, name, spec, version) values
			('1', 'connection/gone', 'Connection', 'gone', '{"driver": "postgres", "url": "${secret:GONE}"}', 1),
			('2', 'pipeline/p', 'Pipeline', 'p', '{"source": "gone", "target": "gone", "tables": [{"from": "a"}]}', 1);
		insert into sluice.pipeline (id, resource_id, source, target, schema, slot) values ('p', '2', 'gone', 'gone', 'p', 'p');
		insert into sluice.pipeline_table values ('p', 'a', 'a', 'following', '', 1, 0, 0, 0, 1, 0, 1)`)
	listed := s.Run(3, "rejected", "list", "--json")
	assert.Equal(t, "[]\n", listed.Stdout)
	assert.Contains(t, listed.Stderr, "rows of pipeline/p are left out")
}
