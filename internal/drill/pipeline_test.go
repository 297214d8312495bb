package drill

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/testbed"
)

// The target is Sluice's own database, which the faults hit.
const pipelineResources = `
---
{kind: Connection, name: %[1]s, spec: {driver: %[1]s, url: %[2]q}}
---
kind: Pipeline
name: from_%[1]s
spec: {source: %[1]s, tables: [{from: items}], continuous: true, policy: {retry: {max: 100, delay: 200ms}}}
`

// replica is a table that changes all through the drill, and a pipeline that follows it.
type replica struct {
	pipelinetest.Items
	stop func()
}

func (k *work) startReplicas() (resources string) {
	for _, driver := range pipelinetest.Drivers() {
		items := pipelinetest.NewItems(pipelinetest.New(k.t, driver), 20_000)
		k.replicas = append(k.replicas, replica{items, items.Churn(k.seed, 50*time.Millisecond)})
		k.site = k.site.With(fmt.Sprintf("SLUICE_SECRET_%s=%s", items.Pick("POSTGRES", "MYSQL"), items.URL))
		resources += fmt.Sprintf(pipelineResources, driver, "${secret:"+items.Pick("POSTGRES", "MYSQL")+"}")
	}
	return resources
}

func (k *work) finishReplicas() {
	for _, r := range k.replicas {
		r.stop()
	}
	k.heal(time.Now())
	for _, r := range k.replicas {
		name := "from_" + string(r.Driver)
		r.AwaitCopy(k.db.DB, name+".items")
		k.site.Run(0, "pause", "pipeline/"+name)
		attempts := testbed.Value[int](k.t, k.db, `select sum(attempts) from sluice.task where resource = ?`, "pipeline/"+name)
		assert.Positive(k.t, attempts)
		k.t.Logf("the copy of %s is equal to it, after %d attempts", r.Driver, attempts)
	}
}
