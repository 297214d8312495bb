package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strings"

	mysqlerr "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
)

// unfollowable lists the features of a table's definition whose changes the binlog lacks, or has in a form that cannot be read.
var unfollowable = []struct {
	sign   *regexp.Regexp
	reason string
}{
	{regexp.MustCompile(`^CREATE ALGORITHM|^CREATE VIEW`), "it is a view"},
	{
		regexp.MustCompile(`(?m)^  CONSTRAINT .* FOREIGN KEY .* ON (DELETE|UPDATE) (CASCADE|SET NULL)`),
		"a foreign key changes its rows with CASCADE or SET NULL, and the binlog lacks those changes",
	},
	{regexp.MustCompile(`(?m)^\).* WITH SYSTEM VERSIONING`), "it is system-versioned"},
	{regexp.MustCompile(`(?m)^  UNIQUE KEY .* USING HASH,?$(?s:.*)ENGINE=InnoDB`), "a unique key on a long column gives its rows a hidden one"},
	{regexp.MustCompile(`(?mi)^\).* ENGINE=(MRG_MyISAM|FEDERATED|CONNECT|SPIDER|BLACKHOLE)\b`), "its engine does not hold the rows, so the binlog does not tell how they change"},
	{regexp.MustCompile(`COMPRESSED\*/`), "it has a compressed column"},
	{regexp.MustCompile(`/\* (mariadb-5.3|5.5 binary format) \*/`), "it has times in an old format, which ALTER TABLE ... FORCE renews"},
}

func (s *source) Describe(ctx context.Context, table string) (*pipeline.Shape, error) {
	name := s.resolve(table)
	if name.schema == "" {
		return nil, fault.Invalid.New("the source's URL names no database: add one, or name the table as database.table")
	}
	// This waits for a change that is under way. information_schema is not bound to.
	created, err := queryText(ctx, s.db, `show create table `+name.String())
	switch {
	case refusedWith(err, mysqlerr.ER_NO_SUCH_TABLE, mysqlerr.ER_BAD_DB_ERROR):
		return nil, fault.NotFound.New("the source has no table %s", name)
	case refusedWith(err, mysqlerr.ER_TABLEACCESS_DENIED_ERROR, mysqlerr.ER_DBACCESS_DENIED_ERROR):
		return nil, fault.Forbidden.New("the source's user may not read it, if it is there: grant it SELECT on %s, and SHOW VIEW for a view", name)
	case err != nil:
		return nil, err
	}
	shape, definition := &pipeline.Shape{Name: table, ID: s.server + " " + name.String()}, created[0][1]
	if shape.Columns, err = s.columnsOf(ctx, name, definition); err != nil {
		return nil, err
	}
	for _, u := range unfollowable {
		if u.sign.MatchString(definition) {
			shape.Unfit = u.reason + ": copy it in the mode full"
		}
	}
	if shape.Key, _, err = s.keyOf(ctx, name); shape.Key == nil && shape.Unfit == "" {
		shape.Unfit = "it has no key, by which to find a row again: give it a primary key, or copy it in the mode full"
	}
	return shape, err
}

func (s *source) columnsOf(ctx context.Context, name tableName, definition string) (columns []pipeline.Column, err error) {
	rows, err := queryText(ctx, s.db, `show full columns from `+name.String())
	for _, row := range rows {
		c := pipeline.Column{Name: row[0], Native: row[1]}
		if charset, _, _ := strings.Cut(row[2], "_"); charset != "" && charset != "binary" {
			c.Native += charsetSeparator + charset
		}
		c.Type, c.Unfit = parseColumnType(c.Native).postgres()
		if c.Type == "text" && strings.Contains(definition, "CHECK (json_valid("+connect.Backticks(c.Name)+"))") { // MariaDB's JSON
			c.Type = "json"
		}
		columns = append(columns, c)
	}
	return columns, err
}

// keyOf is the primary key, or else the first unique one that takes no NULL. The server lists them in that order.
func (s *source) keyOf(ctx context.Context, name tableName) (key []string, primary bool, err error) {
	const nonUnique, index, column, nullable = 1, 2, 4, 9
	rows, err := queryText(ctx, s.db, `show index from `+name.String())
	for _, row := range rows {
		if row[index] != rows[0][index] {
			break
		}
		if row[nonUnique] != "0" || row[nullable] != "" || row[column] == "" {
			return nil, false, nil
		}
		key = append(key, row[column])
	}
	return key, key != nil && rows[0][index] == "PRIMARY", err
}

func (s *source) DescribeQuery(ctx context.Context, query string) (*pipeline.Shape, error) {
	shape := &pipeline.Shape{Query: strings.TrimRight(query, "; \t\r\n")}
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()                                                             //nolint:errcheck // nothing was written
	rows, err := tx.QueryContext(ctx, `select * from `+shape.Subquery()+` limit 0`) //nolint:gosec // it is an admin's query
	if err != nil {
		return nil, connection.MarkPermanentMySQL(err)
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	for _, t := range types {
		c := pipeline.Column{Name: t.Name(), Native: nativeOf(t)}
		c.Type, c.Unfit = parseColumnType(c.Native).postgres()
		shape.Columns = append(shape.Columns, c)
	}
	return shape, errors.Join(err, rows.Err())
}

// nativeOf spells the type of a result's column like that of a table's column, but without the lengths, which a result lacks.
func nativeOf(t *sql.ColumnType) string {
	name, unsigned := strings.CutPrefix(strings.ToLower(t.DatabaseTypeName()), "unsigned ")
	switch {
	case unsigned:
		return name + " unsigned"
	case name == "enum", name == "set", name == "null":
		return "text"
	case name == "datetime", name == "timestamp":
		digits, _, _ := t.DecimalSize()
		return fmt.Sprintf("%s(%d)", name, min(digits, 6))
	}
	return name
}
