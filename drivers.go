package sluice

import (
	"github.com/sluice/sluice/internal/connection"
	"github.com/sluice/sluice/internal/dataset"
	"github.com/sluice/sluice/internal/doctor"
	"github.com/sluice/sluice/internal/settings"
)

func datasetDrivers() map[connection.Driver]dataset.Opener {
	return map[connection.Driver]dataset.Opener{}
}

func newDoctor(s settings.Settings, servers *settings.Servers) doctor.Doctor {
	return doctor.Doctor{
		DatabaseURL: servers.DatabaseURL, RedisURL: servers.RedisURL, Secrets: s.Secrets,
		Greeters: map[connection.Driver]doctor.Greeter{
			connection.Postgres: connection.GreetPostgres,
		},
	}
}
