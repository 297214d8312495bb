package e2e_test

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/internal/core/tag"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/browse"
	"github.com/sluice/sluice/internal/feature/tables/builtin"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

//go:embed testdata/lists.sql
var listsSQL string

// statements records those that are run.
type statements []string

func (s *statements) BeforeQuery(ctx context.Context, event *bun.QueryEvent) context.Context {
	*s = append(*s, event.Query)
	return ctx
}

func (*statements) AfterQuery(context.Context, *bun.QueryEvent) {}

// queryPlan is a node of what EXPLAIN prints as JSON.
type queryPlan struct {
	Table    string      `json:"Relation Name"`
	Rows     float64     `json:"Actual Rows"`
	Filtered float64     `json:"Rows Removed by Filter"`
	Loops    float64     `json:"Actual Loops"`
	Hit      float64     `json:"Shared Hit Blocks"`
	Read     float64     `json:"Shared Read Blocks"`
	Plans    []queryPlan `json:"Plans"`
}

func (p queryPlan) rowsRead() (rows float64) {
	if p.Table != "" {
		rows = (p.Rows + p.Filtered) * p.Loops
	}
	for _, child := range p.Plans {
		rows += child.rowsRead()
	}
	return rows
}

// cost is what a page read. Rows show a scan of a narrow table, and blocks show a scan within an index.
type cost struct {
	rows, blocks float64
	statements   statements
}

// meter reads pages of the lists in testdata/lists.sql, and keeps what each cost.
type meter struct {
	t        *testing.T
	db       *bun.DB
	recorded statements
	costs    map[string]cost
}

// measure reads the first page of a list and, for each cursor, the page after it.
func measure[T any](m *meter, name string, read func(paging.Request) ([]T, error), cursors ...string) {
	for i, after := range append([]string{""}, cursors...) {
		m.recorded = nil
		rows, err := read(paging.Request{After: after, Limit: 20})
		require.NoError(m.t, err, name)
		require.NotEmpty(m.t, rows, "%s after %q", name, after)
		c := cost{statements: m.recorded}
		for _, statement := range m.recorded {
			var (
				text      []byte
				explained []struct{ Plan queryPlan }
			)
			require.NoError(m.t, m.db.DB.QueryRowContext(m.t.Context(), "explain (analyze, buffers, format json) "+statement).Scan(&text))
			require.NoError(m.t, json.Unmarshal(text, &explained))
			c.rows += explained[0].Plan.rowsRead()
			c.blocks += explained[0].Plan.Hit + explained[0].Plan.Read
		}
		m.costs[fmt.Sprintf("%s, cursor %d", name, i)] = c
	}
}

func costsOfPages(t *testing.T, rows int) map[string]cost {
	m := &meter{t: t, db: testbed.DB(t), costs: map[string]cost{}}
	testbed.Exec(t, m.db, listsSQL, rows)
	var (
		ctx, admin = t.Context(), access.Actor{Role: access.Admin}
		db         = m.db.WithQueryHook(&m.recorded)
		tags       = &tag.Service{DB: db, Datasets: &dataset.Service{Providers: []dataset.Provider{builtin.New(db)}}}
		log        = access.Log{DB: db}
		archives   = &archive.Service{DB: db}
	)
	id := func(n int) string { return fmt.Sprintf("%06d", n) }
	at := func(n int) time.Time { return time.Date(2025, 1, 1, 0, n, 0, 0, time.UTC) }
	byTime := func(minute, n int) string { return models.Run{Created: at(minute), ID: id(n)}.Cursor() }
	late := id(rows - 100)

	for _, tag := range []string{"", "common", "rare"} {
		measure(m, "jobs with the tag "+tag, func(page paging.Request) ([]browse.Job, error) {
			return browse.Jobs(db).List(ctx, admin, browse.Filter{Tag: tag, Request: page})
		}, byTime(rows/2, rows/2+100), byTime(50, 50))
		measure(m, "companies with the tag "+tag, func(page paging.Request) ([]browse.Company, error) {
			return browse.Companies(db).List(ctx, admin, browse.Filter{Tag: tag, Request: page})
		}, byTime(50, 50))
	}
	for dataset, cursors := range map[string][]string{
		"": {"companies/" + late, "jobs/" + late, "leads/" + late}, "jobs": {"jobs/" + late}, "leads": {"leads/" + late},
	} {
		measure(m, "members on the dataset "+dataset, func(page paging.Request) ([]tag.Member, error) {
			return tags.Members(ctx, admin, "common", dataset, page)
		}, cursors...)
	}
	measure(m, "tags", func(page paging.Request) ([]tag.Tag, error) { return tags.List(ctx, admin, "", page) }, "tag"+late)
	measure(m, "tags of a placement", func(page paging.Request) ([]tag.Tag, error) { return tags.List(ctx, admin, "home", page) })
	measure(m, "tags of a member", func(page paging.Request) ([]tag.Tag, error) {
		return tags.Of(ctx, admin, tag.Member{Dataset: "jobs", Key: late}, "", page)
	})
	for name, filter := range map[string]archive.Filter{
		"all": {}, "by prefix": {Prefix: "data://z@"}, "by type": {Type: record.Company}, "by state": {State: "refused"},
	} {
		measure(m, "files, "+name, func(page paging.Request) ([]archive.Archive, error) {
			filter.Request = page
			return archives.List(ctx, admin, filter)
		}, "data://a@"+late)
	}
	lastFile := testbed.Value[string](t, m.db, `select md5(?)`, id(rows))
	for name, filter := range map[string]archive.RejectedFilter{
		"all": {}, "by prefix": {File: "data://z@"}, "by file": {File: lastFile[:8]}, "by type": {Type: record.Company},
	} {
		measure(m, "rejected rows, "+name, func(page paging.Request) ([]record.RejectedRow, error) {
			filter.Request = page
			return archives.Rejected(ctx, admin, filter)
		}, "2_data://a@"+late)
	}
	for name, filter := range map[string]audience.DeliveryFilter{
		"all": {}, "by audience": {Audience: "small"}, "by run": {RunID: "first"}, "by key": {Key: id(1)}, "failed": {Status: audience.Failed},
	} {
		measure(m, "deliveries, "+name, func(page paging.Request) ([]audience.Delivery, error) {
			filter.Request = page
			return (&audience.Service{DB: db}).Deliveries(ctx, admin, filter)
		}, "50")
	}
	for name, filter := range map[string]access.Filter{
		"all": {}, "by actor": {Actor: "ada"}, "by action": {Action: "kg_task.start"}, "by kind": {Action: "kg_task"},
		"by target": {Target: id(100)}, "the latest": {Since: at(rows - 5)}, "the earliest": {Until: at(5)},
	} {
		measure(m, "audit log, "+name, func(page paging.Request) ([]models.AuditEntry, error) {
			filter.Request = page
			return log.List(ctx, admin, filter)
		})
	}
	measure(m, "audit trail", func(page paging.Request) ([]models.AuditEntry, error) {
		return log.Trail(ctx, admin, access.Filter{Request: page})
	}, "50")
	measure(m, "unread notices", func(page paging.Request) ([]models.Notice, error) {
		return (&notice.Service{DB: db}).Inbox(ctx, admin, notice.Filter{Unread: true, Request: page})
	}, byTime(50, 50))
	measure(m, "nodes", func(page paging.Request) ([]graph.Node, error) {
		return (&graph.Service{DB: db}).Nodes(ctx, admin, graph.Filter{Request: page})
	}, testbed.Value[string](t, m.db, `select md5(?)`, late))
	return m.costs
}

func TestAPageCostsTheSameAtTenTimesTheRows(t *testing.T) {
	t.Parallel()
	few, many := costsOfPages(t, 2_200), costsOfPages(t, 22_000)
	for page, c := range many {
		// An index grows a level deeper, and a small table may be read whole in fewer blocks than by its index.
		assert.LessOrEqual(t, c.blocks, 2*few[page].blocks+100, "blocks read for %s\n%s", page, c.statements)
		// A filter by tag first reads up to 1,001 of its members.
		assert.LessOrEqual(t, c.rows, 1500.0, "rows read for %s\n%s", page, c.statements)
	}
}

func TestTheRejectedRowsOfALargeFileAreReadOnce(t *testing.T) {
	t.Parallel()
	m := &meter{t: t, db: testbed.DB(t), costs: map[string]cost{}}
	testbed.Exec(t, m.db, listsSQL, 2_200)
	const uri = "data://a@000007"
	testbed.Exec(t, m.db, `
		insert into sluice.rejected_row (uri, row_number, column_name, value, reason, cells)
		select ?, n, '', '', '', '{}' from generate_series(3, 5000) n; analyze sluice.rejected_row`, uri)
	archives := &archive.Service{DB: m.db.WithQueryHook(&m.recorded)}
	read := func(file string, page paging.Request) ([]record.RejectedRow, error) {
		return archives.Rejected(t.Context(), access.Actor{Role: access.Admin}, archive.RejectedFilter{File: file, Request: page})
	}
	for _, file := range []string{"", uri, testbed.Value[string](t, m.db, `select md5('000007')`)[:8]} {
		measure(m, file, func(page paging.Request) ([]record.RejectedRow, error) { return read(file, page) }, "1000_"+uri)
		c := m.costs[file+", cursor 1"]
		assert.LessOrEqual(t, c.rows, 100.0, "rows read for %q\n%s", file, c.statements)
	}

	for limit, want := range map[int][]string{
		1: {"5000_" + uri}, 2: {"5000_" + uri, "2_data://a@000008"}, 0: {"5000_" + uri, "2_data://a@000008", "2_data://a@000009"},
	} {
		rows, err := read("data://a@00000", paging.Request{After: "4999_" + uri, Limit: limit})
		require.NoError(t, err)
		var cursors []string
		for _, row := range rows {
			cursors = append(cursors, row.Cursor())
		}
		assert.Equal(t, want, cursors, "a page goes on into the next files")
	}
}
