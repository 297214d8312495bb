package statement

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Limits on a script.
const (
	maxScriptBytes = 1 << 20
	maxStatements  = 10_000
)

// These match a statement's words.
var (
	opensTransaction    = regexp.MustCompile(`^(begin( work| transaction)?|start transaction)$`)
	commits             = regexp.MustCompile(`^(commit|end)( work| transaction)?$`)
	controlsTransaction = regexp.MustCompile(`^(begin|start|commit|end|abort|xa|prepare transaction|` +
		`rollback( work| transaction)?($| and| prepared| release| no))\b`)
)

var errTransactionControl = errors.New("it all runs in one transaction, which Sluice begins and commits")

// Script splits SQL into statements that will run in one transaction. Their Names are the names of placeholders.
func (dialect Dialect) Script(sql string) ([]Statement, error) {
	if sql = strings.TrimPrefix(sql, "\ufeff"); len(sql) > maxScriptBytes { // as pasted from a saved file
		return nil, errors.New("it is over the limit of 1 MiB")
	}
	drafts, err := dialect.split(sql)
	if err == nil {
		err = dialect.checkScript(drafts)
	}
	switch drafts = withoutBeginCommit(drafts); {
	case err != nil:
		return nil, err
	case len(drafts) == 0:
		return nil, errNoStatement
	case len(drafts) > maxStatements:
		return nil, fmt.Errorf("it is over the limit of %d statements", maxStatements)
	}
	statements := make([]Statement, len(drafts))
	for i, d := range drafts {
		statements[i] = dialect.finish(d)
	}
	return statements, nil
}

func (dialect Dialect) split(sql string) (drafts []*draft, err error) {
	for d, line := (&draft{}), 1; ; {
		text, ends, err := dialect.boundary(d, sql)
		switch {
		case err != nil:
		case ends || text == "":
			if len(d.words) > 0 {
				drafts = append(drafts, d)
			}
			if d = (&draft{delimiter: d.delimiter}); text == "" {
				return drafts, nil
			}
		case !dialect.blank(text):
			if d.Line == 0 {
				d.Line = line
			}
			err = dialect.take(d, text)
		case d.Line > 0:
			d.out.WriteString(text)
		}
		if err != nil {
			return nil, atLine(line, err)
		}
		sql, line = sql[len(text):], line+strings.Count(text, "\n")
	}
}

// withoutBeginCommit drops a BEGIN at the start and a COMMIT at the end, which a script that was written for a client may have.
func withoutBeginCommit(drafts []*draft) []*draft {
	if len(drafts) > 0 && opensTransaction.MatchString(drafts[0].joinedWords()) {
		drafts = drafts[1:]
	}
	if last := len(drafts) - 1; last >= 0 && commits.MatchString(drafts[last].joinedWords()) {
		drafts = drafts[:last]
	}
	return drafts
}

func atLine(line int, err error) error { return fmt.Errorf("line %d of the SQL: %w", line, err) }
