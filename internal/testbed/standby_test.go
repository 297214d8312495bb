package testbed_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestFailoversKeepEveryCommitUnlessTheStandbyIsDetached(t *testing.T) {
	t.Parallel()
	servers := testbed.NewReplicated(t)
	testbed.Exec(t, testbed.Open(t, servers.URL()), `create table kept (n int)`)
	for n, fate := range []testbed.Fate{testbed.Dies, testbed.BecomesStandby} {
		testbed.Exec(t, testbed.Open(t, servers.URL()), `insert into kept values (?)`, n)
		servers.Failover(fate)
	}
	servers.DetachStandby()
	testbed.Exec(t, testbed.Open(t, servers.URL()), `insert into kept values (2)`)
	servers.Failover(testbed.Dies)
	assert.Equal(t, []int{0, 1}, testbed.Value[[]int](t, testbed.Open(t, servers.URL()), `select n from kept order by n`))
}
