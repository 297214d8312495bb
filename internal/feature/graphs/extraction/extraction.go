package extraction

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/models"
)

// Request asks for an extraction.
type Request struct {
	Extractor     string          `json:"extractor"`
	EntityCodes   []string        `json:"ext_entity_codes,omitempty" doc:"Left out, all of the extractor's."`
	RelationCodes []string        `json:"ext_relation_codes,omitempty" doc:"Left out, all of the extractor's."`
	Input         json.RawMessage `json:"input,omitempty" doc:"Any JSON value. The extractor gets it as it is."`
}

// Create makes an extraction, which Start then hands to its extractor.
func (s *Service) Create(ctx context.Context, actor access.Actor, request Request) (e *Extraction, err error) {
	if err := actor.RequireInTenant(access.Operator); err != nil {
		return nil, err
	}
	if len(request.Input) > 0 && (!json.Valid(request.Input) || !utf8.Valid(request.Input)) {
		return nil, fault.Invalid.New("the input is not JSON: a text needs its double quotes")
	}
	err = s.DB.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
		x, err := extractorFor(ctx, tx, actor.Tenant, request.Extractor)
		if err != nil {
			return err
		}
		if e, err = x.extraction(request); err != nil {
			return err
		}
		return insert(ctx, tx, actor, e, x.Spec.Target)
	})
	return e, err
}

func (x *extractor) extraction(request Request) (*Extraction, error) {
	entities, entityErr := selectCodes("ext_entity_codes", request.EntityCodes, x.Spec.EntityCodes)
	relations, relationErr := selectCodes("ext_relation_codes", request.RelationCodes, x.Spec.RelationCodes)
	if err := errors.Join(entityErr, relationErr); err != nil {
		return nil, err
	}
	if len(entities) == 0 {
		return nil, fault.Invalid.New("ext_entity_codes is empty: give at least one of %s", strings.Join(x.Spec.EntityCodes, ", "))
	}
	return &Extraction{
		Extractor: x.Name, EntityCodes: entities, RelationCodes: relations, Input: request.Input, Status: Created,
	}, nil
}

func selectCodes(field string, asked, offered []string) ([]string, error) {
	if asked == nil {
		asked = offered
	}
	codes := []string{}
	for _, code := range asked {
		if !slices.Contains(offered, code) {
			return nil, fault.Invalid.New("%s: %q is not among the extractor's, which are [%s]", field, code, strings.Join(offered, ", "))
		}
		if !slices.Contains(codes, code) {
			codes = append(codes, code)
		}
	}
	return codes, nil
}

func insert(ctx context.Context, tx bun.IDB, actor access.Actor, e *Extraction, target string) (err error) {
	e.ID, e.Tenant, e.CreatedBy = models.NewID(), actor.Tenant.String(), connect.Text(actor.Name)
	if e.Graph, err = graph.Ensure(ctx, tx, actor.Tenant, target); err != nil {
		return err
	}
	if _, err := tx.NewInsert().Model(e).Returning("create_datetime").Exec(ctx); err != nil {
		return err
	}
	return Audit(ctx, tx, actor, e, "kg_task.create", "entities: %s; relations: %s", strings.Join(e.EntityCodes, ", "), strings.Join(e.RelationCodes, ", "))
}

// AuditTarget returns the name of an extraction in the audit log.
func AuditTarget(id string) string { return "kg_task/" + id }

// Audit records what was done to an extraction, in its tenant's log.
func Audit(ctx context.Context, tx bun.IDB, actor access.Actor, e *Extraction, action, detail string, args ...any) error {
	actor.Tenant = access.Tenant(e.Tenant)
	return actor.AuditDetail(ctx, tx, action, AuditTarget(e.ID), fmt.Sprintf(detail, args...))
}

// Find checks the actor's role, and returns an extraction of the actor's tenant. Another tenant's extraction is reported as not found.
func Find(ctx context.Context, db bun.IDB, actor access.Actor, role access.Role, id string) (*Extraction, error) {
	if err := actor.RequireInTenant(role); err != nil {
		return nil, err
	}
	e := &Extraction{}
	err := db.NewSelect().Model(e).Where("id = ? and tenant = ?", connect.Text(id), actor.Tenant.String()).Scan(ctx)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, fault.NotFound.New("there is no graph task %q", id)
	}
	return e, err
}

// Lock locks an extraction's row, and returns its current state.
func Lock(ctx context.Context, tx bun.IDB, id string) (*Extraction, error) {
	e := &Extraction{ID: id}
	return e, tx.NewSelect().Model(e).WherePK().For("no key update").Scan(ctx)
}

// Save writes an extraction back. The caller must hold its lock.
func Save(ctx context.Context, tx bun.IDB, e *Extraction) error {
	_, err := tx.NewUpdate().Model(e).ExcludeColumn("input").WherePK().Returning("NULL").Exec(ctx)
	return err
}

// Get returns an extraction.
func (s *Service) Get(ctx context.Context, actor access.Actor, id string) (*Extraction, error) {
	return Find(ctx, s.DB, actor, access.Viewer, id)
}

// Filter selects extractions. An empty field matches all extractions.
type Filter struct {
	Status Status
	paging.Request
}

// List returns extractions without their inputs, the newest first.
func (s *Service) List(ctx context.Context, actor access.Actor, filter Filter) ([]Extraction, error) {
	if err := actor.RequireInTenant(access.Viewer); err != nil {
		return nil, err
	}
	found := []Extraction{}
	query := s.DB.NewSelect().Model(&found).ExcludeColumn("input").Where("tenant = ?", actor.Tenant.String())
	if filter.Status != "" {
		query.Where("status = ?", connect.Text(string(filter.Status)))
	}
	err := filter.Newest(query, "create_datetime").Scan(ctx)
	return found, err
}
