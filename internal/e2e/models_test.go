package e2e_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/plan"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

func TestModelsMatchTheirTables(t *testing.T) {
	t.Parallel()
	db := testbed.DB(t)
	for _, model := range []any{
		archive.Archive{},
		record.RejectedRow{},
		archive.DataDownload{},
		plan.TaskPlan{},
		plan.DataPlan{},
		models.Resource{},
		models.ResourceVersion{},
		models.Firing{},
		models.Notice{},
		models.AuditEntry{},
		models.Run{},
		models.Task{},
		models.Attempt{},
		models.Process{},
		pipeline.TableStatus{},
	} {
		table := db.Table(reflect.TypeOf(model))
		var fields []string
		for _, field := range table.Fields {
			fields = append(fields, field.Name)
		}
		const columns = `select column_name from information_schema.columns where format('%I.%I', table_schema, table_name)::regclass = ?::regclass`
		assert.Subset(t, testbed.Value[[]string](t, db, columns, table.Name), fields, "%s lacks a column", table.Name)
		required := testbed.Value[[]string](t, db, columns+` and is_nullable = 'NO' and column_default is null`, table.Name)
		assert.Subset(t, fields, required, "%T cannot be inserted", model)
	}
}
