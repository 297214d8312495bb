package drill

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/testbed"
)

// The target is Sluice's own database, which the faults hit too.
const pipelineResources = `
---
{kind: Connection, name: %[1]s, spec: {driver: %[1]s, url: %[2]q}}
---
kind: Pipeline
name: from_%[1]s
spec: {source: %[1]s, tables: [{from: items}, {from: entries}], continuous: true, policy: {retry: {max: 100, delay: 200ms}}}
`

const writeInterval = 50 * time.Millisecond

// replica is two tables that change all through the drill, and a pipeline that follows them. A later change of a row in items
// would hide a lost one. A row in entries is written once, so it shows a gap in the log however long the drill goes on.
type replica struct {
	*source
	items        pipelinetest.Items
	stopItems    func()
	stopEntries  func()
	pipelineName string
}

func (k *work) startReplicas() (resources string) {
	for _, s := range k.sources {
		items := pipelinetest.NewItems(s.Source, 20_000)
		items.Crashes = true
		k.replicas = append(k.replicas, replica{s, items, items.Churn(k.seed, writeInterval), k.writeEntries(s), "from_" + string(s.Driver)})
		k.site = k.site.With(fmt.Sprintf("SLUICE_SECRET_%s=%s", items.Pick("POSTGRES", "MYSQL"), items.URL))
		resources += fmt.Sprintf(pipelineResources, s.Driver, "${secret:"+items.Pick("POSTGRES", "MYSQL")+"}")
	}
	return resources
}

func (k *work) writeEntries(s *source) (stop func()) {
	s.Exec(`create table entries (id int primary key)`)
	ctx, cancel := context.WithCancel(k.t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for id := 1; ctx.Err() == nil; id++ {
			_, _ = s.DB.ExecContext(context.WithoutCancel(ctx), fmt.Sprintf(`insert into entries values (%d)`, id)) // the server may be down
			<-time.After(writeInterval)
		}
	})
	stop = func() { cancel(); writer.Wait() }
	k.t.Cleanup(stop)
	return stop
}

// purgeBinlog deletes the files before the position that the pipeline has reported, which keeps a long drill's disk small.
func (k *work) purgeBinlog(ctx context.Context) {
	var position string
	if k.db.NewRaw(`select position from sluice.pipeline where source = 'mysql'`).Scan(ctx, &position) != nil {
		return
	}
	if file, _, found := strings.Cut(position, ":"); found {
		_, _ = k.sources[mariaDBSource].DB.ExecContext(ctx, `purge binary logs to '`+file+`'`) // the server may be down
	}
}

func (k *work) finishReplicas() {
	for _, r := range k.replicas {
		require.NoError(k.t, r.starting.Wait())
		r.stopItems()
		r.stopEntries()
		r.DB.SetMaxIdleConns(0)                  // the idle ones may be from before a crash
		r.Exec(`insert into entries values (0)`) // only a pipeline that has outlived the last crash has this
	}
	for _, r := range k.replicas {
		testbed.Until(k.t, r.pipelineName+" has the last entry", func() (found bool) {
			k.heal(time.Now())
			return k.db.NewRaw(`select exists (select from `+r.pipelineName+`.entries where id = 0)`).Scan(k.t.Context(), &found) == nil && found
		})
		r.items.AwaitCopy(k.db.DB, r.pipelineName+".items")
		r.AwaitEqual("id", "entries", k.db.DB, r.pipelineName+".entries")
		k.site.Run(0, "pause", "pipeline/"+r.pipelineName)
		k.t.Logf("%s crashed %d times, %d of them while its log was being read; the pipeline made %d attempts, and has %d entries",
			r.name, r.crashes, r.hits, testbed.Value[int](k.t, k.db, `select sum(attempts) from sluice.task where resource = ?`, "pipeline/"+r.pipelineName),
			testbed.Value[int](k.t, k.db, `select count(*) from `+r.pipelineName+`.entries`))
	}
}
