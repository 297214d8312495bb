package engine

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMetricsCountWhatCommitted(t *testing.T) {
	t.Parallel()
	b := newBed(t, acting)
	run := b.start("", "ok", "partial", "error", "cancelled")
	require.NoError(t, b.redis.Do(t.Context(), "flushall").Err())
	b.reconciler()()
	b.claimAndDie(b.idOf("ok"))
	b.expireAll()
	require.Error(t, b.InTx(t.Context(), func(ctx context.Context, tx *Tx) error {
		_, err := tx.CancelRun(ctx, run)
		return errors.Join(err, errors.New("rolled back"))
	}))
	b.cancelTask(b.idOf("cancelled"))
	b.await(run)

	families, err := b.registry.Gather()
	require.NoError(t, err)
	got := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			name := family.GetName()
			for _, label := range metric.GetLabel() {
				name += " " + label.GetValue()
			}
			got[name] = metric.GetCounter().GetValue() + float64(metric.GetHistogram().GetSampleCount())
		}
	}
	assert.Equal(t, map[string]float64{
		"sluice_tasks_total ok job":             1,
		"sluice_tasks_total partial job":        1,
		"sluice_tasks_total failed job":         1,
		"sluice_tasks_total cancelled job":      1,
		"sluice_attempts_total finished job":    2,
		"sluice_attempts_total failed job":      1,
		"sluice_attempts_total interrupted job": 1,
		"sluice_task_duration_seconds job":      4,
		"sluice_task_wait_seconds job":          3,
		"sluice_lease_expiries_total":           1,
		"sluice_redispatches_total":             4,
	}, got)
}
