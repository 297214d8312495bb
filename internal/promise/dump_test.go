package promise

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/ownserver"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/migrations"
)

// keepFiles holds the files of releases to their checksums. One that no release has had may still change.
func keepFiles(t *testing.T, list, pattern string) (paths []string) {
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	var sums []string
	for _, path := range paths {
		sums = append(sums, fmt.Sprintf("%s %x", filepath.Base(path), sha256.Sum256([]byte(read(t, path)))))
	}
	if released := read(t, "testdata/"+list); !*release {
		sums = slices.DeleteFunc(sums, func(sum string) bool { return !strings.Contains(released, sum) })
	}
	keep(t, list, sums)
	return paths
}

func TestReleasedMigrationsAreNotEdited(t *testing.T) {
	t.Parallel()
	keepFiles(t, "migrations.txt", "../../migrations/*.sql")
}

func postgresTool(t *testing.T, input io.Reader, name string, args ...string) []byte {
	psql, err := ownserver.Psql()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), filepath.Join(filepath.Dir(psql), name), args...)
	cmd.Stdin, cmd.Stderr = input, t.Output()
	output, err := cmd.Output()
	require.NoError(t, err)
	return output
}

// The commands are those of docs/production.md.
func TestSlowARestoredDumpResumesUnfinishedWorkWithAnEmptyRedis(t *testing.T) {
	t.Parallel()
	old, dump := lived(t), filepath.Join(t.TempDir(), "sluice.dump")
	postgresTool(t, nil, "pg_dump", "--format=custom", "--file", dump, old.DatabaseURL)
	for _, table := range migrations.QualifiedTables() {
		assert.True(t, testbed.Value[bool](t, old.DB, `select exists (select from ?)`, bun.Ident(table)), "lived leaves %s empty", table)
	}
	kinds := testbed.JSON[*resource.Schema](t, old.Run(0, "schema")).Properties["kind"].Enum
	assert.ElementsMatch(t, kinds, testbed.Value[[]string](t, old.DB, `select distinct kind from sluice.resource`), "the kinds in testdata/kinds.yaml")
	keepDump(t, dump)

	url := testbed.EmptyDatabaseURL(t)
	postgresTool(t, nil, "pg_restore", "--no-owner", "--no-privileges", "--exit-on-error", "--dbname", url, dump)
	restored := resumes(t, url)
	restored.look()
	keepJSON(t, append(old.keys, restored.keys...))
}

// keepDump writes one of this schema version to testdata, for a release. It is SQL, which an older PostgreSQL reads too.
func keepDump(t *testing.T, dump string) {
	path := fmt.Sprintf("testdata/dumps/%03d.sql.gz", migrations.Latest())
	if _, err := os.Stat(path); err == nil || !*release {
		return
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	for line := range bytes.Lines(postgresTool(t, nil, "pg_restore", "--no-owner", "--no-privileges", "--file", "-", dump)) {
		if first, _, _ := bytes.Cut(line, []byte(" = ")); !bytes.HasPrefix(line, []byte(`\restrict `)) && !bytes.HasPrefix(line, []byte(`\unrestrict `)) &&
			string(first) != "SET transaction_timeout" { // older releases know none of these
			_, _ = packer.Write(line) // into memory
		}
	}
	require.NoError(t, packer.Close())
	require.NoError(t, os.WriteFile(path, packed.Bytes(), 0o600))
}

func TestTheDumpOfEachReleaseOpensWhole(t *testing.T) {
	t.Parallel()
	for _, path := range keepFiles(t, "dumps.txt", "testdata/dumps/*.sql.gz") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			script, err := gzip.NewReader(strings.NewReader(read(t, path)))
			require.NoError(t, err)
			url := testbed.EmptyDatabaseURL(t)
			postgresTool(t, script, "psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", url)

			// A migration that has to change stored values says here what they become.
			db := testbed.Open(t, url)
			var tables []struct{ Name, Columns string }
			require.NoError(t, db.NewRaw(`
				select case when table_schema in ('public', 'sluice') then '' else table_schema || '.' end || table_name as name,
					string_agg(quote_ident(column_name), ', ' order by ordinal_position) as columns
				from information_schema.columns where table_schema not in ('pg_catalog', 'information_schema') and table_name <> 'schema_migration'
				group by 1`).Scan(t.Context(), &tables))
			require.Greater(t, len(tables), 50)
			contents := func() map[string]string {
				found := map[string]string{}
				for _, table := range tables {
					name := testbed.Value[string](t, db, `select coalesce(to_regclass(?0), to_regclass('sluice.' || split_part(?0, '.', 1)))::text`, table.Name)
					found[table.Name] = testbed.Value[string](t, db, `select md5(string_agg(r::text, '' order by r::text)) from (select ? from ?) r`,
						bun.Safe(table.Columns), bun.Safe(name))
				}
				return found
			}
			before := contents()
			require.NoError(t, migrations.Apply(t.Context(), db))
			require.Equal(t, before, contents())
			assert.Subset(t, testbed.Value[[]string](t, db, `select oid::regclass::text from pg_class where relkind = 'r'`), migrations.QualifiedTables())
			const fireTimes = `select concat_ws(' ', resource_id, rule, next_datetime) from sluice.schedule order by 1`
			scheduled := testbed.Value[[]string](t, db, fireTimes)
			require.NotEmpty(t, scheduled)
			// This machine's clock may be behind that of the one that made the dump.
			testbed.Exec(t, db, `
				update sluice.task set due_datetime = now() where due_datetime > now();
				update sluice.task_attempt set lease_datetime = now() where lease_datetime > now();
				update sluice.process set lease_datetime = now() where lease_datetime > now()`)
			i := resumes(t, url)
			assert.Equal(t, "Asia/Shanghai\n", i.Run(0, "timezone").Stdout)
			assert.Equal(t, scheduled, testbed.Value[[]string](t, db, fireTimes), "after its resources have been applied again")
		})
	}
}

// resumes checks that what lived has left in a database can be read, and goes on.
func resumes(t *testing.T, url string) *installation {
	site := testbed.BareSite(t).With("SLUICE_DATABASE_URL="+url, "SLUICE_REDIS_URL="+testbed.RedisServer(t).URL())
	site.DB = testbed.Open(t, url)
	i, db := newInstallation(t, site, func(http.ResponseWriter, *http.Request) {}, 3), site.DB
	count := func(rows string) int { return testbed.Value[int](t, db, `select count(*) from `+rows) }
	unfinished := testbed.Value[[]string](t, db, `select id from sluice.run where end_datetime is null`)
	require.GreaterOrEqual(t, len(unfinished), 4)

	// An hour's limit whose log was lost would stay closed for that long.
	testbed.Exec(t, db, `update sluice.limit_use set held_until = now()`)
	i.Start("worker")
	testbed.UntilSQL(t, db, `select not exists (select from sluice.run where end_datetime is null)`)
	assert.Empty(t, testbed.Value[[]string](t, db, `select error_reason from sluice.task where outcome = 'failed' and resource <> 'script/broken'`))
	assert.Equal(t, 1, count(`mark`), "the script that was cut short")
	assert.Equal(t, 1, count(`sluice.run where resource = 'script/follower'`))
	assert.Equal(t, 1, count(`sluice.archive where uri like '%ada%' and state = 'merged' and inserted > 0`), "the file whose pages were staged")
	assert.Zero(t, count(`sluice.delivery where due`))

	i.run(0, "approve", testbed.Value[string](t, db, `select id from sluice.run where status = 'held'`))
	assert.Equal(t, 4, count(`member_tag`))
	i.run(0, "run", "pipeline/replica")
	assert.Equal(t, 3, count(`replica.shop`))
	i.run(0, "kg rollback", testbed.Value[string](t, db, `select id from sluice.kg_task`))
	assert.Zero(t, count(`graph_node`))
	jobs := testbed.Value[string](t, db, `select md5(string_agg(concat_ws(' ', id, name, uri), '' order by id)) from job`)
	i.run(3, "merge", testbed.Value[string](t, db, `select min(uri) from sluice.archive where state = 'merged' and rejected > 0`))
	assert.Equal(t, jobs, testbed.Value[string](t, db, `select md5(string_agg(concat_ws(' ', id, name, uri), '' order by id)) from job`))

	server := i.serve()
	assert.Contains(t, askForLead(t, server), "青禾装修")
	var documents []string
	for _, ref := range testbed.Value[[]string](t, db, `select key from sluice.resource where delete_datetime is null`) {
		var document struct {
			Kind        string          `json:"kind"`
			Name        string          `json:"name"`
			Folder      string          `json:"folder"`
			Description string          `json:"description"`
			Spec        json.RawMessage `json:"spec"`
		}
		require.NoError(t, json.Unmarshal(get(t, server+"/api/resources/"+ref, "Bearer "+testbed.Value[string](t, db, `table kept`)), &document))
		text, err := json.Marshal(document)
		require.NoError(t, err)
		documents = append(documents, string(text))
	}
	versions := count(`sluice.resource_version`)
	i.Apply(0, documents...)
	assert.Equal(t, versions, count(`sluice.resource_version`), "what is stored applies as unchanged")
	return i
}
