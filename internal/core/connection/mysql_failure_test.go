package connection_test

import (
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/platform/fault"
)

func TestOnlyWhatMySQLWouldRefuseAgainIsBlamedOnARead(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		number  uint16
		state   string
		passing bool
	}{
		// These three quotas have the state of a syntax error.
		{1203, "42000", true},
		{1226, "42000", true},
		{1461, "42000", true},
		{1317, "70100", true},
		{1030, "HY000", true},
		{1064, "42000", false},
		{1146, "42S02", false},
		{1242, "21000", false},
		{1356, "HY000", false},
	} {
		err := connection.MarkPermanentMySQL(&mysql.MySQLError{Number: test.number, SQLState: [5]byte([]byte(test.state))})
		assert.Equal(t, test.passing, fault.Transient(err), test.number)
	}
}
