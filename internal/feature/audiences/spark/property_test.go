package spark_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/dataset/datasettest"
)

func TestRulesSelectWhatTheEvaluatorSelects(t *testing.T) {
	t.Parallel()
	// The collations take a for A and ignore trailing spaces, which may not show. Most of attrs is text, read as other types.
	const columns = `id: string collate UTF8_LCASE_RTRIM, name: string collate UNICODE_CI_AI, stage: string, big: bigint, price: decimal(38, 10),
		product_line: bigint, active: boolean, seen: timestamp, labels: array<string collate UTF8_LCASE>,
		attrs: struct<city: string, score: string, paid: string, born: string, skills: array<string>>`
	encoded, err := json.Marshal(datasettest.Rows())
	require.NoError(t, err)
	f := newFixture(t)
	f.bound([]string{string(encoded)}, `create table leads using parquet as select inline(from_json(:p1, 'array<struct<`+columns+`>>', map('mode', 'FAILFAST')))`)
	f.Check(f.leads)
}
