package dashboards_test

import (
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/settings"
)

var passwords = types.Mapping{"POSTGRES_PASSWORD": "first", "REDIS_PASSWORD": "second", "GRAFANA_PASSWORD": "third"}

// loadCompose uses the loader of `docker compose`, which checks the schema. It leaves a developer's own .env unread.
func loadCompose(t *testing.T, environment types.Mapping) (*types.Project, error) {
	root, err := filepath.Abs("..")
	require.NoError(t, err)
	return loader.LoadWithContext(t.Context(), types.ConfigDetails{
		WorkingDir: root, Environment: maps.Clone(environment), ConfigFiles: []types.ConfigFile{{Filename: filepath.Join(root, "docker-compose.yml")}},
	}, func(o *loader.Options) { o.SkipResolveEnvironment = true })
}

func services(t *testing.T) types.Services {
	project, err := loadCompose(t, passwords)
	require.NoError(t, err)
	return project.Services
}

func TestComposeHasNoDefaultPassword(t *testing.T) {
	t.Parallel()
	example, err := dotenv.Read("../.env.example")
	require.NoError(t, err)
	require.Len(t, example, len(passwords))
	for name := range passwords {
		assert.Contains(t, example, name)
		environment := maps.Clone(passwords)
		environment[name] = example[name]
		_, err := loadCompose(t, environment)
		require.ErrorContains(t, err, name, "left as in the example")
	}
}

func TestComposeListensOnLoopbackAndMountsWhatExists(t *testing.T) {
	t.Parallel()
	var published []string
	for name, service := range services(t) {
		assert.NotNil(t, service.HealthCheck, name)
		assert.Empty(t, service.NetworkMode, name)
		for _, port := range service.Ports {
			published = append(published, name+" "+port.HostIP+":"+port.Published)
		}
		for _, volume := range service.Volumes {
			if volume.Type == types.VolumeTypeBind {
				_, err := os.Stat(volume.Source)
				require.NoError(t, err, "Docker would mount an empty folder")
				assert.True(t, volume.ReadOnly, volume.Source)
			}
		}
	}
	assert.ElementsMatch(t, []string{"sluice 127.0.0.1:8080", "prometheus 127.0.0.1:9090", "grafana 127.0.0.1:3000"}, published)
}

func TestComposeServicesFindEachOther(t *testing.T) {
	t.Parallel()
	all := services(t)
	s, err := settings.Read(all["sluice"].Environment.ToMapping())
	require.NoError(t, err)
	postgres, grafana := all["postgres"].Environment.ToMapping(), all["grafana"].Environment.ToMapping()
	user := postgres["POSTGRES_USER"]
	assert.Equal(t, "postgres://"+url.UserPassword(user, postgres["POSTGRES_PASSWORD"]).String()+"@postgres:5432/"+user, s.DatabaseURL)
	assert.Equal(t, "redis://:second@redis:6379/0", s.RedisURL)
	assert.Regexp(t, `--maxmemory-policy noeviction .*--requirepass second`, strings.Join(all["redis"].Command, " "))
	assert.Equal(t, "third", grafana["GF_SECURITY_ADMIN_PASSWORD"])

	assert.Contains(t, read(t, mounted(t, all["prometheus"], "/etc/prometheus/prometheus.yml")), `"sluice:8080"`)
	const provisioning = "/etc/grafana/provisioning/"
	sources := readYAML[struct{ Datasources []struct{ URL string } }](t, mounted(t, all["grafana"], provisioning+"datasources/sluice.yml"))
	assert.Equal(t, "http://prometheus:9090", sources.Datasources[0].URL)
	type provider struct{ Options struct{ Path string } }
	folder := readYAML[struct{ Providers []provider }](t, mounted(t, all["grafana"], provisioning+"dashboards/sluice.yml")).Providers[0].Options.Path
	home := grafana["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
	assert.Equal(t, folder, path.Dir(home))
	assert.FileExists(t, mounted(t, all["grafana"], home))
}

// mounted returns the file that a service sees at a path.
func mounted(t *testing.T, service types.ServiceConfig, inside string) string {
	for _, volume := range service.Volumes {
		if rest, found := strings.CutPrefix(inside, volume.Target); found {
			return volume.Source + rest
		}
	}
	require.FailNow(t, "nothing is mounted at "+inside)
	return ""
}

func TestImageIsBuiltByTheModulesGoAndIsNotRoot(t *testing.T) {
	t.Parallel()
	dockerfile := read(t, "../Dockerfile")
	release := regexp.MustCompile(`(?m)^go (\d+\.\d+)`).FindStringSubmatch(read(t, "../go.mod"))[1]
	assert.Contains(t, dockerfile, "FROM golang:"+release+"-", "that image fetches no newer Go")
	assert.Regexp(t, `\nUSER [1-9]`, dockerfile[strings.LastIndex(dockerfile, "\nFROM "):])
}
