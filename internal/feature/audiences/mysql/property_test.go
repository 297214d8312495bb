package mysql_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/dataset/datasettest"
)

func TestRulesSelectWhatTheEvaluatorSelects(t *testing.T) {
	t.Parallel()
	// All three ignore trailing spaces, and two ignore case and accents. None of that may show.
	for _, collation := range []string{"utf8mb4_general_ci", "utf8mb4_bin", "utf16_unicode_ci"} {
		t.Run(collation, func(t *testing.T) {
			t.Parallel()
			checkConformance(t, newDatabase(t, conformanceTable(collation)))
		})
	}
}

func conformanceTable(collation string) string {
	return `create table leads (id varchar(40), name varchar(40), stage text, big bigint, price decimal(30, 6), product_line bigint,
		active bool, seen timestamp(6) null, labels json, attrs json, key (id), key (name), key (big), key (price), key (seen)) collate ` + collation
}

func checkConformance(t *testing.T, db database) {
	t.Helper()
	for _, row := range datasettest.Rows() {
		encoded, err := json.Marshal(row)
		require.NoError(t, err)
		var columns map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(encoded, &columns))
		var labels, seen any
		if row.Values["labels"] != nil {
			labels = string(columns["labels"])
		}
		if instant, ok := row.Values["seen"].(time.Time); ok {
			seen = fmt.Sprintf("%d.%06d", instant.Unix(), instant.Nanosecond()/1000)
		}
		db.exec(`insert into leads values (?, ?, ?, ?, ?, ?, ?, from_unixtime(cast(? as decimal(20, 6))), ?, ?)`, row.Key, row.Values["name"], row.Values["stage"],
			row.Values["big"], row.Values["price"], row.Values["line"], row.Values["active"], seen, labels, string(columns["attrs"]))
	}
	fixtureOf(t, db).Check("leads")
}
