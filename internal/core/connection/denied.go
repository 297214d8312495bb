package connection

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/core/statement"
)

// maxReruns bounds how often work starts again after a grant. Each time repeats what a rollback does not undo, such as nextval.
const maxReruns = 20

// Granting calls work, which runs users' SQL on a database and must leave nothing behind when it fails. If Sluice's own database
// denies it an object that the users' role may have, Granting grants that object and calls work again. This covers the tables
// that cannot be found beforehand: those whose names are computed, and those that were locked or did not exist yet.
func Granting(ctx context.Context, database Database, work func() error) error {
	return retryAfterGrants(ctx, database, true, work)
}

// retryAfterGrants is Granting. Unless wait is set, it returns the denial of a table that another transaction is changing.
func retryAfterGrants(ctx context.Context, database Database, wait bool, work func() error) error {
	own, isOwn := database.(*OwnDatabase)
	// tried has the messages and the grants that have caused a retry. Each causes only one, so the loop ends.
	tried := map[string]bool{}
	for reruns := 0; ; reruns++ {
		err := work()
		denial, answered := errors.AsType[*pgconn.PgError](err)
		if !isOwn || !answered || postgresCause(denial) != Rights {
			return err
		}
		reasons, grantErr := own.grantDenied(ctx, denial, wait)
		if grantErr != nil {
			return grantErr
		}
		before := len(tried)
		for _, reason := range reasons {
			tried[reason] = true
		}
		if len(tried) == before {
			return err
		}
		if reruns == maxReruns {
			// The denial is not wrapped, or an outer Granting would take this for another one.
			return &StatementError{Cause: Rights, Err: fmt.Errorf("the SQL computes the names of more than %d tables that the role %s had not been granted, "+
				"and would have to start again for each. Sluice has granted those so far: run it again, or grant the role the rest yourself",
				maxReruns, own.role)}
		}
	}
}

// GrantingInTransaction is Granting for work that runs the statement s in a session's transaction. Where the transaction's SQL
// computes names, a denial rolls back and repeats only that statement, and not those before it.
//
// It does not wait for a table that is being changed, because that very transaction may have changed it, as TRUNCATE does to a
// table's partitions. It returns the denial instead, so that a Granting round the whole transaction can wait after the rollback.
func GrantingInTransaction(ctx context.Context, database Database, session Session, s statement.Statement, work func() error) error {
	if own, isOwn := database.(*OwnDatabase); !isOwn || !own.reached.computes() || !s.RunsRoutines() {
		return work()
	}
	start := `savepoint sluice_granting`
	err := retryAfterGrants(ctx, database, false, func() error {
		if _, err := Query(ctx, session, start); err != nil {
			return err
		}
		start = `rollback to sluice_granting`
		return work()
	})
	if err == nil {
		_, err = Query(ctx, session, `release sluice_granting`)
	}
	return err
}

// GrantingStatement is Granting for work that runs the statement sql outside a transaction, where a procedure or a DO block can
// commit. Such a statement is granted what it was denied, but is not run again, since that would repeat what it has committed.
func GrantingStatement(ctx context.Context, database Database, sql string, work func() error) error {
	var denial error
	return Granting(ctx, database, func() error {
		if own, isOwn := database.(*OwnDatabase); isOwn && denial != nil {
			reached, err := own.reachOf(ctx, statement.NamesIn(sql))
			if err != nil {
				return err
			}
			if slices.ContainsFunc(reached.texts, func(text statement.Names) bool { return text.Commits }) {
				// The denial is not wrapped, or Granting would take this for another one.
				return &StatementError{Cause: Rights, Err: errors.New(denial.Error() + ". Sluice has granted the role what it may have there, " +
					"but has not run the statement again, because it may have committed part of its work: check that part before you retry")}
			}
		}
		denial = work()
		return denial
	})
}

// grantDenied grants the object that an error names. It returns the reasons to expect that a retry would get further.
func (o *OwnDatabase) grantDenied(ctx context.Context, denial *pgconn.PgError, wait bool) ([]string, error) {
	relations, schemas := deniedNames(denial)
	names := statement.Names{Schemas: schemas}
	if err := o.service.DB.NewRaw(relationsNamed, o.role, pgdialect.Array(relations)).Scan(ctx, &names.Objects); err != nil {
		return nil, fmt.Errorf("find the table that was denied: %w", err)
	}
	needed, err := o.reachOf(ctx, names)
	if err != nil {
		return nil, err
	}
	done, err := o.grant(ctx, needed, false)
	if err == nil && len(done.statements) == 0 && wait {
		done, err = o.grant(ctx, needed, true)
	}
	if len(done.statements) == 0 && done.held { // other work may have had it granted a moment ago
		return []string{denial.Message}, err
	}
	return done.statements, err
}

// relationsNamed finds the relations with the names ?1 in every schema, because an error does not give the schema. If any is in a schema that
// the role ?0 may use, the others are left out, since the SQL cannot have named them.
const relationsNamed = `
	with found as (
		select nspname, relname, has_schema_privilege(?0, relnamespace, 'usage') as usable
		from pg_class join pg_namespace on pg_namespace.oid = relnamespace where relname = any (?1::name[]))
	select nspname as schema, relname as name, true as written from found where usable or not exists (select from found where usable)`

var deniedInEnglish = regexp.MustCompile(`(?s)^permission denied for (table|view|materialized view|foreign table|sequence|schema) (.+)$`)

// deniedNames reads the object's name from the message, which is the only place that has it. In a language other than English, any
// word of the message may be the name.
func deniedNames(denial *pgconn.PgError) (relations, schemas []string) {
	found := deniedInEnglish.FindStringSubmatch(denial.Message)
	switch {
	case found != nil && found[1] == "schema":
		return nil, found[2:]
	case found != nil:
		return found[2:], nil
	case strings.HasPrefix(denial.Message, "permission denied"), strings.HasPrefix(denial.Message, "must be"),
		denial.Routine != "aclcheck_error" && denial.Routine != "nextval_internal":
		return nil, nil
	}
	words := strings.Fields(denial.Message)
	return words, words
}
