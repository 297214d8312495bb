package console

import (
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/models"
)

func audiencesPage(v *visit) error {
	rows, err := v.listResources(resource.Filter{Kind: audience.KindName})
	if err != nil {
		return err
	}
	return v.show("audiences", v.pages.say("Audiences"), rows)
}

func deliveriesPage(v *visit) error {
	name, err := resource.NameOf(audience.KindName, v.form("audience"))
	if err != nil {
		return err
	}
	deliveries, err := v.Audiences.Deliveries(v.ctx, v.actor, audience.DeliveryFilter{
		Audience: name, Key: v.form("key"), RunID: v.form("run_id"), Status: models.DeliveryStatus(v.form("status")), Request: v.page(),
	})
	if err != nil {
		return err
	}
	return v.show("deliveries", v.pages.say("Deliveries"), struct {
		list[audience.Delivery]
		Statuses []models.DeliveryStatus
	}{listOf(v, deliveries), models.DeliveryStatuses()})
}
