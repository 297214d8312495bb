package dataset_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/dataset/datasettest"
	"github.com/sluice/sluice/internal/testbed"
)

func TestRulesSelectWhatTheEvaluatorSelects(t *testing.T) {
	t.Parallel()
	// One collation orders by language, and the other takes a for A. Neither may show.
	onBoth(t, `
		create collation loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
		create table leads (id text collate loose, name text collate loose, stage varchar(20) collate "und-x-icu", big int8,
			price numeric, product_line int8, active bool, seen timestamptz, labels text[] collate loose, attrs jsonb)`,
		func(t *testing.T, f *fixture) {
			encoded, err := json.Marshal(datasettest.Rows())
			require.NoError(t, err)
			testbed.Exec(t, f.data, `insert into leads select * from json_populate_recordset(null::leads, ?)`, string(encoded))
			f.Check("leads")
		})
}
