package mysql

import (
	"context"
	"strings"

	mysqlerr "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice/sluice/internal/platform/fault"
)

// checkSettings refuses a server whose binlog would lack changes.
func (s *source) checkSettings(ctx context.Context) error {
	rows, err := queryText(ctx, s.db, `show global variables where variable_name in
		('log_bin', 'binlog_format', 'binlog_row_image', 'binlog_row_value_options', 'log_slave_updates', 'log_replica_updates', 'wsrep_on')`)
	if err != nil {
		return err
	}
	settings := map[string]string{}
	for _, row := range rows {
		settings[row[0]] = row[1]
	}
	if settings["log_bin"] != "ON" {
		return errNoBinlog
	}
	for _, wanted := range [][2]string{{"binlog_format", "ROW"}, {"binlog_row_image", "FULL"}, {"binlog_row_value_options", ""}} {
		if has := settings[wanted[0]]; has != wanted[1] {
			return fault.Invalid.New("its %s is %s: set it to '%s' in its configuration and with SET GLOBAL, or use the mode full", wanted[0], has, wanted[1])
		}
	}
	if settings["log_slave_updates"] == "ON" || settings["log_replica_updates"] == "ON" {
		return nil
	}
	replicates, err := s.replicates(ctx)
	if err == nil && (replicates || settings["wsrep_on"] == "ON") {
		return fault.Invalid.New("it applies the changes of another server, and leaves those out of its binlog: start it with log_slave_updates " +
			"(log_replica_updates on MySQL), or connect to the primary. Then `sluice pipeline resync` copies what a pipeline has missed")
	}
	return err
}

// replicates reports whether the server is a replica.
func (s *source) replicates(ctx context.Context) (bool, error) {
	if s.maria { // its SHOW REPLICA STATUS needs a further privilege
		rows, err := queryText(ctx, s.db, `show global status like 'Slaves_running'`)
		return len(rows) > 0 && rows[0][1] != "0", err
	}
	rows, err := queryText(ctx, s.db, `show replica status`)
	if refusedWith(err, mysqlerr.ER_PARSE_ERROR) { // before 8.0.22
		rows, err = queryText(ctx, s.db, `show slave status`)
	}
	if refusedWith(err, mysqlerr.ER_SPECIFIC_ACCESS_DENIED_ERROR) {
		return false, errNoMonitoring
	}
	return len(rows) > 0, err
}

// rdsBinlog is how Amazon RDS and Aurora name their binlogs.
const rdsBinlog = "mysql-bin-changelog."

// Warnings implements pipeline.Warner.
func (s *source) Warnings(ctx context.Context) (warnings []string, err error) {
	status, err := s.status(ctx)
	if err != nil {
		return nil, err
	}
	if status[2] != "" || status[3] != "" {
		warnings = append(warnings, "the source filters its binlog by each session's default database, so a TRUNCATE or an ALTER that is run "+
			"from another database may be missing: remove binlog_do_db and binlog_ignore_db")
	}
	// Any value but 0 and 2 of innodb_flush_log_at_trx_commit flushes at each commit.
	unflushed, err := queryText(ctx, s.db, `select @@sync_binlog <> 1 or @@innodb_flush_log_at_trx_commit in (0, 2)`)
	if err != nil {
		return nil, err
	}
	if unflushed[0][0] == "1" {
		warnings = append(warnings, "the source does not flush each commit to disk, so after a crash or a power cut its tables may differ from "+
			"its binlog, and so from the target: set sync_binlog = 1 and innodb_flush_log_at_trx_commit = 1, or resync after each crash")
	}
	const remedy = "call mysql.rds_set_configuration('binlog retention hours', 24)"
	// Only RDS has this table. A user without the privilege is denied whether it is there or not.
	hours, err := queryText(ctx, s.db, `select value from mysql.rds_configuration where name = 'binlog retention hours'`)
	denied := refusedWith(err, mysqlerr.ER_TABLEACCESS_DENIED_ERROR, mysqlerr.ER_DBACCESS_DENIED_ERROR, mysqlerr.ER_COLUMNACCESS_DENIED_ERROR)
	switch {
	case denied && strings.HasPrefix(status[0], rdsBinlog):
		warnings = append(warnings, "the source looks like Amazon RDS, which keeps no binlogs by default, and its user may not see that setting: "+
			remedy+", and grant the user SELECT on mysql.rds_configuration")
	case denied, refusedWith(err, mysqlerr.ER_NO_SUCH_TABLE):
	case err != nil:
		return nil, err
	case len(hours) == 0 || hours[0][0] == "":
		warnings = append(warnings, "the source is Amazon RDS, and its binlog retention hours is not set, so it may delete a binlog "+
			"before the pipeline has read it: "+remedy)
	}
	return warnings, nil
}
