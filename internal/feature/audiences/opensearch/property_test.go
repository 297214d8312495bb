package opensearch_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/dataset/datasettest"
)

// No numeric type of the server's holds both 0.1 and 2^53+1, so price and score are keywords.
const leadsMapping = `"id": {"type": "keyword"}, "name": $NAME, "stage": $TEXT, "big": {"type": "long"}, "price": $TEXT,
	"product_line": {"type": "long"}, "active": {"type": "boolean"}, "seen": {"type": "date_nanos"}, "labels": $TEXT,
	"attrs": {"properties": {"city": $TEXT, "score": $NAME, "paid": $TEXT, "born": {"type": "date_nanos"}, "skills": $NAME}}`

func checkRules(t *testing.T, through func(string) string, name, text string) {
	var documents []string
	for _, row := range datasettest.Rows() {
		document, err := json.Marshal(row)
		require.NoError(t, err)
		documents = append(documents, string(document))
	}
	mapping := strings.NewReplacer(`"paid": $TEXT`, `"paid": {"type": "keyword"}`, "$NAME", name, "$TEXT", text).Replace(leadsMapping)
	leads := newIndex(t, `"max_result_window": 30, "max_terms_count": 50,`, mapping, documents...)
	newSite(t, through(leads.server)).Check(leads.name)
}

func TestRulesSelectWhatTheEvaluatorSelects(t *testing.T) {
	bothWays(t, func(t *testing.T, through func(string) string) {
		checkRules(t, through, `{"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}}`, `{"type": "keyword"}`)
	})
}

func TestValuesPastIgnoreAboveAreMatchedExactly(t *testing.T) {
	t.Parallel()
	checkRules(t, func(server string) string { return server },
		`{"type": "text", "fields": {"raw": {"type": "keyword", "ignore_above": 1}}}`, `{"type": "keyword", "ignore_above": 2}`)
}
