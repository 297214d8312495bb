// Package extraction hands work to outside extractors, and stores what they find as mentions.
//
// An extraction, a row of kg_task, goes from created to running once its extractor has answered, and from there to
// finished or failed; a failed one can be started again. Only a finished one takes results. They come in parts, each
// stored once, in one transaction under the row's lock, and none is added once candidates have been made of them.
package extraction

import (
	"context"
	"fmt"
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

// Service has the operations and the tasks of this package.
type Service struct {
	Engine    *engine.Engine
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
	// Secret signs the calls of both sides.
	Secret        secret.Ref `json:"secret"`
	EntityCodes   []string   `json:"entityCodes"`
	RelationCodes []string   `json:"relationCodes,omitempty"`
	// Target is a Connection; left out, Sluice's own database.
	Target string `json:"target,omitempty"`
	// Timeout is how long it may stay silent about an extraction.
	Timeout timing.Duration `json:"timeout,omitempty"`
	// Tenants may use it; left out, all.
	Tenants []access.Tenant `json:"tenants,omitempty"`
}

func (s *Spec) serves(tenant access.Tenant) bool {
	return len(s.Tenants) == 0 || slices.Contains(s.Tenants, access.Tenant(tenant.String()))
}

// Kind is the kind Extractor.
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

// extractor is a live one.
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

// Offer is what a tenant may know of an extractor.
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
	all, err := extractors(ctx, s.Engine.DB)
	offers := []Offer{}
	for _, x := range all {
		if x.Spec.serves(actor.Tenant) {
			offers = append(offers, Offer{x.Name, x.Spec.EntityCodes, append([]string{}, x.Spec.RelationCodes...)})
		}
	}
	return offers, err
}
