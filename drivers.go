package sluice

import (
	"github.com/sluice/sluice/internal/channel"
	"github.com/sluice/sluice/internal/connect"
	"github.com/sluice/sluice/internal/connection"
	"github.com/sluice/sluice/internal/dataset"
	"github.com/sluice/sluice/internal/dataset/mysql"
	"github.com/sluice/sluice/internal/dataset/opensearch"
	"github.com/sluice/sluice/internal/dataset/spark"
	"github.com/sluice/sluice/internal/doctor"
	"github.com/sluice/sluice/internal/graph"
	"github.com/sluice/sluice/internal/graph/neo4j"
	"github.com/sluice/sluice/internal/pipeline"
	mysqlsource "github.com/sluice/sluice/internal/pipeline/mysql"
	postgressource "github.com/sluice/sluice/internal/pipeline/postgres"
	"github.com/sluice/sluice/internal/settings"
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
