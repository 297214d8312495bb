package pipeline_test

import (
	"io"
	"net/http"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/testbed"
)

func TestAPausedPipelineTellsOfTheWALThatItHoldsBack(t *testing.T) {
	s := on(t, connection.Postgres)
	s.source.Exec(leads)
	s.Apply(0, `{kind: Channel, name: ops, spec: {type: inbox}}`,
		`{kind: Pipeline, name: p, spec: {source: crm, tables: [{from: leads}], schedule: {every: 1h}, policy: {notify: [{channel: ops}]}}}`)
	s.Run(0, "pause", "pipeline/p")
	s.run(0)
	s.source.Exec(`select pg_logical_emit_message(true, 'filler', repeat('x', 17000000))`)

	worker := s.Start("worker", "--listen", "127.0.0.1:0")
	testbed.UntilSQL(t, s.DB, `select count(*) = 1 from sluice.notice where title = 'pipeline/p holds back its source''s WAL' and detail ~ 'holds back \d+ MB'`)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+worker.Logged("listening url=http://")+"/metrics", nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Regexp(t, `sluice_pipeline_retained_wal_bytes\{pipeline="p"\} [\d.]+e\+0[789]`, string(metrics))
	assert.Contains(t, s.Run(0, "pipeline", "show", "p").Stdout, "of WAL: run the pipeline, or delete it")

	worker.Signal(syscall.SIGTERM)
	worker.Wait()
	s.exec(`update sluice.pipeline set check_datetime = null`)
	s.Start("worker")
	testbed.UntilSQL(t, s.DB, `select check_datetime is not null from sluice.pipeline`)
	s.has(`select count(*) from sluice.task where type = 'NOTICE_SEND'`, "1")
}

func TestATableThatLosesItsKeyIsLetGoOfWithoutARun(t *testing.T) {
	s := on(t, connection.Postgres)
	s.source.Exec(leads + `create table more (like leads including all)`)
	s.define(`tables: [{from: leads}, {from: more}]`)
	s.run(0)
	s.source.Exec(`alter table leads drop constraint leads_pkey`)
	s.Start("worker")
	testbed.UntilSQL(t, testbed.Open(t, s.source.URL), `select array_agg(tablename::text) = '{more}' from pg_publication_tables`)
	s.source.Exec(`update leads set name = 'z'; alter table leads add primary key (id); insert into more values (1, 'a')`)
	s.says(3, "leads has stopped: it has been taken out of the publication")
	s.equalsSource("more")
}
