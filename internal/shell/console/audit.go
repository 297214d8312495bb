package console

import "github.com/sluice/sluice/internal/core/access"

// AuditPages is the section of the audit log.
func AuditPages(audit access.Log) Section {
	page := func(v *Visit) error {
		entries, err := audit.List(v.Context, v.Actor, access.Filter{Actor: v.Form("actor"), Action: v.Form("action"), Target: v.Form("target"), Request: v.Paging()})
		return ShowList(v, "audit", "Audit log", entries, err)
	}
	admins := func(actor access.Actor) bool { return actor.Require(access.Admin) == nil }
	return Section{
		Routes: []Route{Get("/audit", access.Admin, page)},
		Menu:   []MenuEntry{{Group: SystemMenu, Order: 10, Path: "/audit", Title: "Audit log", Visible: admins}},
	}
}
