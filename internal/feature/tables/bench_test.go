package tables_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/internal/testbed"
)

// importOf imports a workbook of so many jobs, each with 1 KB of text that does not repeat, and returns the command's peak.
func importOf(b *testing.B, rows int) (megabytes float64) {
	path, random := filepath.Join(b.TempDir(), "jobs.xlsx"), rand.New(rand.NewPCG(1, 1))
	file, err := os.Create(path)
	require.NoError(b, err)
	w, err := sheet.NewWriter(file, sheet.Workbook, "job", []string{"id", "description"})
	require.NoError(b, err)
	text := make([]rune, 340)
	for row := range rows {
		for i := range text {
			text[i] = '一' + random.Int32N(64)
		}
		require.NoError(b, w.Write([]sheet.Cell{{Value: fmt.Append(nil, "job-", row)}, {Column: 1, Value: []byte(string(text))}}))
	}
	require.NoError(b, w.Close())
	require.NoError(b, file.Close())

	s := testbed.NewSite(b)
	command := s.Start("import", path)
	megabytes = command.PeakMegabytes()
	require.Equal(b, rows, testbed.Value[int](b, s.DB, `select count(*) from job`), command.Wait().Stderr)
	return megabytes
}

func BenchmarkImportOfHalfAMillionRows(b *testing.B) {
	tenth, whole := importOf(b, 50_000), importOf(b, 500_000)
	b.ReportMetric(whole, "peak-MB")
	b.ReportMetric(whole/tenth, "peak/tenth's")
	b.ReportMetric(0, "ns/op")
}
