package migrations

import (
	"context"
	"fmt"
	"slices"

	"github.com/uptrace/bun"
)

// inOwnSchema calls migrate with the schema sluice first in the search path, since the scripts name no schema. Before that
// it moves the private tables of an earlier release there, and afterwards it moves the record tables to the default schema.
func inOwnSchema(ctx context.Context, tx bun.Tx, migrate func() error) error {
	var home string
	var earlier bool
	err := tx.NewRaw(`select current_schema(), to_regclass('sluice.schema_migration') is null
		and to_regclass('schema_migration') is not null and to_regclass('task_attempt') is not null`).Scan(ctx, &home, &earlier)
	if err != nil {
		return fmt.Errorf("find the default schema: %w", err)
	}
	if _, err := tx.ExecContext(ctx, `create schema if not exists sluice; set local search_path = sluice, ?`, bun.Ident(home)); err != nil {
		return fmt.Errorf("create the schema sluice: %w", err)
	}
	if earlier {
		private := slices.DeleteFunc(Tables(), func(table string) bool { return slices.Contains(recordTables, table) })
		if err := move(ctx, tx, private, home, "sluice"); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `alter function add_counters(jsonb, jsonb) set schema sluice;
			alter function kg_relation_uid(text, uuid, uuid) set schema sluice; alter aggregate kg_overlay(jsonb) set schema sluice`)
		if err != nil {
			return fmt.Errorf("move the functions to the schema sluice: %w", err)
		}
	}
	_, err = tx.ExecContext(ctx, `create table if not exists sluice.schema_migration (
		version int4 primary key, create_datetime timestamptz not null default now())`)
	if err != nil {
		return fmt.Errorf("create the table of migrations: %w", err)
	}
	if err := migrate(); err != nil {
		return err
	}
	return move(ctx, tx, recordTables, "sluice", home)
}

// recordTables are those that users query. They lie in the default schema.
var recordTables = []string{
	"job", "job_source", "company", "company_source", "tag", "job_tag", "job_tag_source", "company_tag", "company_tag_source",
	"member_tag", "graph_node", "graph_edge",
}

func move(ctx context.Context, tx bun.Tx, tables []string, from, to string) error {
	for _, table := range tables {
		if _, err := tx.ExecContext(ctx, `alter table if exists ?.? set schema ?`, bun.Ident(from), bun.Ident(table), bun.Ident(to)); err != nil {
			return fmt.Errorf("move the table %s to the schema %s: %w", table, to, err)
		}
	}
	return nil
}
