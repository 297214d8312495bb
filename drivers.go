package sluice

import (
	"github.com/sluice/sluice/internal/core/channel"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/doctor"
	"github.com/sluice/sluice/internal/feature/audiences/mysql"
	"github.com/sluice/sluice/internal/feature/audiences/opensearch"
	"github.com/sluice/sluice/internal/feature/audiences/spark"
	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/feature/graphs/neo4j"
	mysqlsource "github.com/sluice/sluice/internal/feature/pipelines/mysql"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	postgressource "github.com/sluice/sluice/internal/feature/pipelines/postgres"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/settings"
)

func datasetDrivers() map[connection.Driver]dataset.Opener {
	return map[connection.Driver]dataset.Opener{connection.MySQL: mysql.Open, connection.OpenSearch: opensearch.Open, connection.Spark: spark.Open}
}

func graphTargets() map[connection.Driver]graph.Opener {
	return map[connection.Driver]graph.Opener{connection.Neo4j: neo4j.Open}
}

func pipelineSources() map[connection.Driver]pipeline.Opener {
	return map[connection.Driver]pipeline.Opener{connection.Postgres: postgressource.Open, connection.MySQL: mysqlsource.Open}
}

func newDoctor(s settings.Settings, servers *settings.Servers) doctor.Doctor {
	return doctor.Doctor{
		DatabaseURL: servers.DatabaseURL, UserSQLURL: s.UserSQLURL, RedisURL: servers.RedisURL, Secrets: s.Secrets, Sources: pipelineSources(),
		PoolSize: s.DatabaseConnections, Concurrency: s.Concurrency,
		Links: map[string]func(string) (connect.Link, error){"smtp": channel.MailLink, "smtps": channel.MailLink, "sc": spark.Link},
		Greeters: map[connection.Driver]doctor.Greeter{
			connection.Postgres:   connection.GreetPostgres,
			connection.MySQL:      mysql.Greet,
			connection.OpenSearch: opensearch.Greet,
			connection.Spark:      spark.Greet,
			connection.Neo4j:      neo4j.Greet,
		},
	}
}
