package mysql

import (
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
)

// No server of today writes these events, so they are made here.
func TestWhatIsNotUnderstoodStopsTheTablesThatItMayConcern(t *testing.T) {
	t.Parallel()
	ofType := func(kind replication.EventType, flags uint16) *replication.BinlogEvent {
		return &replication.BinlogEvent{Header: &replication.EventHeader{EventType: kind, Flags: flags}, Event: &replication.GenericEvent{}}
	}
	query := func(text string) *replication.BinlogEvent {
		return &replication.BinlogEvent{Header: &replication.EventHeader{}, Event: &replication.QueryEvent{Schema: []byte("crm"), Query: []byte(text)}}
	}
	both, leads := []string{"leads", "orders"}, []string{"leads"}
	for name, c := range map[string]struct {
		event   *replication.BinlogEvent
		stopped []string
	}{
		"an unknown event":          {ofType(200, 0), both},
		"an ignorable event":        {ofType(200, replication.LOG_EVENT_IGNORABLE_F), nil},
		"an incident":               {ofType(replication.INCIDENT_EVENT, 0), both},
		"an unknown verb":           {query(`flashback to 'secret'`), both},
		"an unknown object":         {query(`drop history of LEADS`), leads},
		"an unknown clause":         {query(`alter table leads expire rows`), leads},
		"an unknown ending":         {query(`truncate leads where id > 1`), leads},
		"a string that has no end":  {query(`alter table leads comment 'it\\'s secret'`), leads},
		"DML that cannot be parsed": {query(`insert into other at once 'secret'`), both},
		"only a comment":            {query(`# Dummy event`), nil},
	} {
		var stopped []string
		f := &follower{source: &source{}, tables: map[tableName]*followed{}, emit: func(e pipeline.Event) error {
			assert.Equal(t, pipeline.Break, e.Kind, name)
			assert.NotContains(t, e.Reason, "secret", name)
			stopped = append(stopped, e.Shape.Name)
			return nil
		}}
		for _, table := range both {
			f.tables[tableName{"crm", table}] = &followed{shape: &pipeline.Shape{Name: table}}
		}
		require.NoError(t, f.handleEvent(t.Context(), c.event), name)
		assert.ElementsMatch(t, c.stopped, stopped, name)
	}
}
