package endpoint_test

import "testing"

func TestARunningServerFollowsAChangeOfTheZone(t *testing.T) {
	s := newSite(t)
	s.publish(map[string]string{"noon": `sql: "select '2026-01-01 12:00Z'::timestamptz as at"`})
	s = s.serve("server")
	s.gives(`{"items":[{"at":"2026-01-01T20:00:00+08:00"}]}`, "GET /noon")
	s.Run(0, "timezone", "Europe/Berlin")
	s.gives(`{"items":[{"at":"2026-01-01T13:00:00+01:00"}]}`, "GET /noon")
}
