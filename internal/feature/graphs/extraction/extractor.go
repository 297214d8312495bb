// Package extraction hands work to outside extractors, and stores what they find as mentions.
//
// An extraction is a row of kg_task. It goes from created to running once its extractor has answered, and then to finished or failed. A
// failed extraction can be started again. Only a finished extraction accepts results, which come in parts. Each part is stored once, in
// one transaction under the row's lock. No part is accepted after the mentions have been grouped into candidates.
package extraction

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/webhook"
	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

const (
	kindName       = "Extractor"
	defaultTimeout = time.Hour
	maxCodes       = 1000
)

// Service creates and starts extractions, and receives their callbacks.
type Service struct {
	DB        *bun.DB
	Engine    *engine.Engine
	Log       *slog.Logger
	Redact    func(string) string
	Secrets   secret.Store
	Transport http.RoundTripper
	// PublicURL, if set, is where extractors reach the server.
	PublicURL string
	// Targets are the drivers of the Connections that may hold a graph.
	Targets []connection.Driver
}

// Spec is the spec of an Extractor.
type Spec struct {
	URL secret.Text `json:"url"`
	// Secret signs the requests to the extractor, and its callbacks.
	Secret        secret.Ref `json:"secret"`
	EntityCodes   []string   `json:"entityCodes"`
	RelationCodes []string   `json:"relationCodes,omitempty"`
	// Target names the Connection that holds the graph. The default is Sluice's own database.
	Target string `json:"target,omitempty"`
	// Timeout is how long the extractor may stay silent about an extraction. The default is an hour.
	Timeout timing.Duration `json:"timeout,omitempty"`
	// Tenants lists the tenants that may use the extractor. The default is all tenants.
	Tenants []access.Tenant `json:"tenants,omitempty"`
}

func (s *Spec) serves(tenant access.Tenant) bool {
	return len(s.Tenants) == 0 || slices.Contains(s.Tenants, access.Tenant(tenant.String()))
}

// Kind returns the resource kind Extractor.
func (s *Service) Kind() resource.AnyKind {
	return resource.Kind[Spec]{
		Name: kindName, Writer: access.Admin, Check: check, Verify: s.verify,
		Trace: func(_ *models.Resource, spec *Spec) resource.Trace {
			filled := []resource.Place{resource.Table("", "graph_node"), resource.Table("", "graph_edge")}
			if spec.Target != "" {
				filled = []resource.Place{resource.Table(spec.Target, "graph")}
			}
			return resource.Trace{Moves: []resource.Move{{To: filled}}}
		},
	}
}

func check(spec *Spec, c *resource.Checker) {
	if err := webhook.CheckURL(spec.URL); err != nil {
		c.Problem("url", "%s", err)
	}
	if spec.Secret == "" {
		c.Problem("secret", "it is required: a callback has only its signature to show who sends it")
	}
	if len(spec.EntityCodes) == 0 {
		c.Problem("entityCodes", "it is required: the kinds of entity that it finds, such as [company, job]")
	}
	checkCodes(c, "entityCodes", spec.EntityCodes)
	checkCodes(c, "relationCodes", spec.RelationCodes)
	if spec.Target != "" {
		c.Refers("target", connection.KindName, spec.Target)
	}
}

func checkCodes(c *resource.Checker, field string, codes []string) {
	if len(codes) > maxCodes {
		c.Problem(field, "there may be at most %d", maxCodes)
		return
	}
	for i, code := range codes {
		if !graph.IsCode(code) {
			c.Problem(fmt.Sprintf("%s[%d]", field, i), "%q is not a code: use %s", code, graph.CodeRule)
		}
	}
}

func (s *Service) verify(ctx context.Context, tx bun.IDB, _ *models.Resource, spec *Spec, c *resource.Checker) error {
	if _, err := webhook.SigningKey(s.Secrets, spec.Secret); err != nil {
		c.Warn("%s; the servers need it too", err)
	}
	if spec.Target == "" {
		return nil
	}
	_, err := connection.Find(ctx, tx, spec.Target, s.Targets...)
	if !fault.Transient(err) {
		c.Problem("target", "%s", err)
		return nil
	}
	return err
}

// extractor is an Extractor resource that has not been deleted.
type extractor struct {
	Name string `bun:"name"`
	Spec Spec   `bun:"spec,type:jsonb"`
}

func extractors(ctx context.Context, db bun.IDB) (all []extractor, err error) {
	err = db.NewRaw(`select name, spec from sluice.resource where kind = ? and delete_datetime is null order by key`, kindName).Scan(ctx, &all)
	return all, err
}

func extractorFor(ctx context.Context, db bun.IDB, tenant access.Tenant, ref string) (*extractor, error) {
	name, err := resource.NameOf(kindName, ref)
	if err != nil {
		return nil, err
	}
	all, err := extractors(ctx, db)
	if err != nil {
		return nil, err
	}
	for _, x := range all {
		if strings.EqualFold(x.Name, name) && x.Spec.serves(tenant) {
			return &x, nil
		}
	}
	return nil, fault.Invalid.New("there is no extractor %q for the tenant %s: an admin applies one as kind: Extractor", name, tenant)
}

// Offer is the part of an extractor's spec that a tenant may see.
type Offer struct {
	Name          string   `json:"name"`
	EntityCodes   []string `json:"entity_codes"`
	RelationCodes []string `json:"relation_codes"`
}

// Offers lists the extractors that the actor's tenant may use.
func (s *Service) Offers(ctx context.Context, actor access.Actor) ([]Offer, error) {
	if err := actor.RequireInTenant(access.Viewer); err != nil {
		return nil, err
	}
	all, err := extractors(ctx, s.DB)
	offers := []Offer{}
	for _, x := range all {
		if x.Spec.serves(actor.Tenant) {
			offers = append(offers, Offer{x.Name, x.Spec.EntityCodes, append([]string{}, x.Spec.RelationCodes...)})
		}
	}
	return offers, err
}
