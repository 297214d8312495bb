// Package spark reads datasets over Spark Connect, and has Spark compute their diffs.
//
// A reader is one session, released by Close. A query that is not read to its end is interrupted. Spark has no snapshot
// that spans queries, so two scans of one reader may see different rows.
package spark

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/fault"
)

// settings override the server's own in every session.
var settings = []setting{
	// A file that is skipped would make its members leave.
	{"spark.sql.files.ignoreCorruptFiles", "false"},
	{"spark.sql.files.ignoreMissingFiles", "false"},
	// With this on, Spark Connect 4.1 leaves a query's parameters unbound.
	{"spark.sql.legacy.parameterSubstitution.constantsOnly", "false"},
	// Text stays text: ${…} is not expanded, and a literal is read as it was quoted.
	{"spark.sql.variable.substitute", "false"},
	{"spark.sql.parser.escapedStringLiterals", "false"},
	{"spark.sql.parser.quotedRegexColumnNames", "false"},
	{"spark.sql.execution.arrow.useLargeVarTypes", "false"},
}

// reader reads a table or a view of Spark's catalog.
type reader struct {
	*session
	zone    *time.Location
	table   string // quoted
	key     key
	fields  []rule.Field
	columns map[string]column // by field
	views   int               // of members, so far
}

// Open is a dataset.Opener.
func Open(ctx context.Context, url string, d dataset.Dataset, zone *time.Location) (dataset.Reader, error) {
	s, err := dial(url)
	if err != nil {
		return nil, err
	}
	r := &reader{session: s, zone: zone, columns: map[string]column{}}
	if _, err = s.checkVersion(ctx); err == nil {
		err = s.configure(ctx, append([]setting{{"spark.sql.session.timeZone", zone.String()}}, settings...)...)
	}
	if err == nil {
		err = r.describe(ctx, d)
	}
	if err != nil {
		s.Close(ctx)
		return nil, err
	}
	return r, nil
}

// Greet is a doctor.Greeter.
func Greet(ctx context.Context, url string) (string, error) {
	s, err := dial(url)
	if err != nil {
		return "", err
	}
	defer s.Close(ctx)
	return s.checkVersion(ctx)
}

// checkVersion returns the server's version. It refuses Spark 3, which would drop a query's parameters as unknown fields.
func (s *session) checkVersion(ctx context.Context) (string, error) {
	answer, err := s.call(ctx, "AnalyzePlan", request{SparkVersion: &struct{}{}})
	if err != nil {
		return "", err
	}
	version := answer.SparkVersion.Version
	if strings.HasPrefix(version, "3.") { // the first with Spark Connect
		return "", fault.Private(fault.Invalid.New("%s runs Spark %s, and Sluice needs 4.0 or later", s.host, version))
	}
	return "Spark " + version, nil
}

func (r *reader) Fields() []rule.Field { return r.fields }

func (r *reader) dialect() *dialect { return &dialect{columns: r.columns, args: []string{}} }

func (r *reader) Compile(query dataset.Query) dataset.Compiled {
	d := r.dialect()
	text := fmt.Sprintf("select %s from %s t where %s", r.selected(query, d), r.table, rule.Compile(query.Where, d))
	if query.Keys != nil {
		text += " and " + d.hasKey(r.key, query.Keys)
	}
	if query.Limit > 0 {
		text += fmt.Sprint(" limit ", query.Limit)
	}
	return d.compiled(text)
}

// selected lists the key, the probes and the fields, each as text.
func (r *reader) selected(query dataset.Query, d *dialect) string {
	selected := []string{r.key.text}
	for _, probe := range query.Probes {
		selected = append(selected, "if("+rule.Compile(probe, d)+", 't', 'f')")
	}
	if query.Records {
		for _, field := range r.fields {
			selected = append(selected, r.columns[field.Name].text)
		}
	}
	for i := range selected { // or Spark names each column by its whole expression, in every batch
		selected[i] += fmt.Sprint(" as c", i)
	}
	return strings.Join(selected, ", ")
}

func (r *reader) Scan(ctx context.Context, query dataset.Query, each func(dataset.Row) error) error {
	return r.query(ctx, r.Compile(query), r.rows(query, each))
}

// rows returns a function that decodes the columns that selected lists.
func (r *reader) rows(query dataset.Query, each func(dataset.Row) error) func([][]byte) error {
	layout, row, values := dataset.LayoutOf(r.fields), dataset.Row{Probes: make([]bool, len(query.Probes))}, make([][]byte, len(r.fields))
	return func(cells [][]byte) error {
		row.Key, cells = cells[0], cells[1:]
		for i := range row.Probes {
			row.Probes[i] = string(cells[i]) == "t"
		}
		if query.Records {
			for i, text := range cells[len(row.Probes):] {
				values[i] = asJSON(r.fields[i].Type, text, r.zone)
			}
			row.Record = layout.Append(row.Record[:0], values)
		}
		return each(row)
	}
}

func (r *reader) query(ctx context.Context, compiled dataset.Compiled, each func(cells [][]byte) error) error {
	if err := r.execute(ctx, planOf(compiled), each); err != nil {
		return fmt.Errorf("read %s: %w", r.table, err)
	}
	return nil
}

func planOf(compiled dataset.Compiled) *plan {
	args := make(map[string]argument, len(compiled.Args))
	for i, value := range compiled.Args {
		var arg argument
		arg.Literal.String = value
		args[argumentName(i)] = arg
	}
	return &plan{Root: &relation{SQL: &statement{compiled.Text, args}}}
}
