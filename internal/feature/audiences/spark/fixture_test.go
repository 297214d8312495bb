package spark_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/dataset/datasettest"
	"github.com/sluice/sluice/internal/feature/audiences"
	"github.com/sluice/sluice/internal/feature/audiences/spark"
	"github.com/sluice/sluice/internal/shell/program/programtest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

// Every test of Spark is in this package, since each package would start a server.
func TestMain(m *testing.M) { programtest.Main(m, audiences.New) }

// lake is a test's database on the server.
type lake struct {
	t         testing.TB
	url, name string
}

func newLake(t testing.TB, statements ...string) *lake {
	t.Helper()
	l := &lake{t, testbed.SparkURL(t), "test_" + strings.ToLower(models.NewID())}
	_, err := spark.SQL(t.Context(), l.url, nil, "create database "+l.name)
	require.NoError(t, err)
	l.sql(statements...)
	return l
}

func (l *lake) sql(statements ...string) {
	l.t.Helper()
	l.bound(nil, statements...)
}

func (l *lake) bound(args []string, statements ...string) []string {
	l.t.Helper()
	rows, err := spark.SQL(l.t.Context(), l.url, args, append([]string{"use " + l.name}, statements...)...)
	require.NoError(l.t, err)
	return rows
}

func (l *lake) drop(database string) {
	_, err := spark.SQL(context.Background(), l.url, nil, "drop database "+database+" cascade")
	require.NoError(l.t, err)
}

// fixture reads a lake through the dataset service.
type fixture struct {
	*datasettest.Site
	*lake
	leads string
}

func newFixture(t *testing.T, statements ...string) *fixture {
	t.Helper()
	l := newLake(t, statements...)
	return &fixture{datasettest.NewSite(t, connection.Spark, spark.Open, l.url), l, l.name + ".leads"}
}
