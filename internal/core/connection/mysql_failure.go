package connection

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/go-sql-driver/mysql"

	"github.com/sluice/sluice/internal/platform/fault"
)

const incompleteRollback, incorrectValue, unknownTimeZone = 1196, 1292, 1298

// mysqlCauses has the errors whose SQLSTATE does not tell their cause.
var mysqlCauses = map[uint16]Cause{
	1020: Transient, // a row has changed since it was read
	1021: Transient, // the disk is full
	1037: Transient, // out of memory
	1041: Transient, // out of resources
	1114: Transient, // the table is full
	1180: Transient, // the engine failed a commit
	1203: Transient, // the user has too many connections
	1205: Transient, // a lock was waited for too long
	1226: Transient, // the user's quota
	1290: Transient, // a read-only server, as in a failover
	1412: Transient, // the table was altered meanwhile
	1461: Transient, // too many prepared statements
	1615: Transient, // it must be prepared again
	1637: Transient, // too many transactions at once
	1836: Transient, // read-only mode
	3024: Transient, // the server's time limit
	3169: Transient, // the session was killed
	3572: Transient, // NOWAIT
	4031: Transient, // MySQL has ended an idle session
	1139: Data,      // a regular expression
	1153: Data,      // over max_allowed_packet
	1172: Data,      // several rows for an INTO
	1064: Syntax,
	1044: Rights, 1142: Rights, 1143: Rights, 1227: Rights, 1370: Rights,
	1046: Schema, // no database
	1052: Schema, // an ambiguous column
	1093: Schema, // the target is read in a subquery
	1111: Schema, // an aggregate out of place
	1175: Schema, // no key, under sql_safe_updates
	1193: Schema, // a variable that the server lacks
	1267: Schema, // collations that do not mix
	1288: Schema, // a view that cannot be written
	1295: Schema, // a statement that cannot be prepared
	1356: Schema, // a broken view
	1449: Schema, // a missing definer
	1136: Schema, // more or fewer values than columns
	1364: Schema, // a column without a default is left out
}

var (
	nearLine      = regexp.MustCompile(`' at line (\d+)$`)
	quotesInstant = regexp.MustCompile(`time value: '\d{4}-\d\d-\d\dT`)
)

// mysqlCause classifies an error of the server. The cause of an unknown error is Data.
func mysqlCause(answer *mysql.MySQLError) (cause Cause, known bool) {
	if cause, known := mysqlCauses[answer.Number]; known {
		return cause, true
	}
	switch string(answer.SQLState[:2]) {
	case "08", "40", "70": // the connection, a deadlock, a KILL
		return Transient, true
	case "42":
		return Schema, true
	case "21", "22", "23", "25": // too many rows, a bad value, a constraint, a write where none may be
		return Data, true
	}
	return Data, false
}

// IsUnknownZone reports whether an error is MySQL's for a zone that it does not know.
func IsUnknownZone(err error) bool {
	answer, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && answer.Number == unknownTimeZone
}

// isReadOnlyServer reports whether an error is that of a write to a server with read_only set, or in read-only mode.
func isReadOnlyServer(err error) bool {
	answer, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && (answer.Number == 1290 || answer.Number == 1836)
}

// MarkPermanentMySQL is MarkPermanent for a read without a Session. A read is safe to repeat, so an unknown error counts as transient.
func MarkPermanentMySQL(err error) error {
	if answer, ok := errors.AsType[*mysql.MySQLError](err); ok {
		if cause, known := mysqlCause(answer); known && cause != Transient {
			return fault.Invalid.New("%w", err)
		}
	}
	return err
}

// mysqlError turns an error of the driver into a *StatementError, or into fault.Unavailable if the connection was lost.
func mysqlError(err error) error {
	if errors.Is(err, mysql.ErrInvalidConn) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, sql.ErrConnDone) {
		return fault.Unavailable.New("the connection to the server was lost")
	}
	if errors.Is(err, mysql.ErrPktTooLarge) {
		return &StatementError{Err: err, Cause: Data}
	}
	answer, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return err
	}
	cause, _ := mysqlCause(answer)
	failure := &StatementError{Err: err, Cause: cause, Code: string(answer.SQLState[:])}
	if near := nearLine.FindStringSubmatch(answer.Message); near != nil && failure.Cause == Syntax {
		line, _ := strconv.Atoi(near[1]) // it is digits
		failure.Lines = line - 1
	}
	if answer.Number == incorrectValue && quotesInstant.MatchString(answer.Message) {
		failure.Err = fmt.Errorf("%w: put timestamp(…) round a value that is a time with an offset", err)
	}
	return failure
}
