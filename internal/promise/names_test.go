package promise

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/settings"
	"github.com/sluice/sluice/internal/shell/cli"
	"github.com/sluice/sluice/internal/testbed"
)

var (
	update  = flag.Bool("update", false, "add the new names to the files, and write what is generated anew")
	release = flag.Bool("release", false, "with -update: also keep the migrations as they are, and a dump of this schema version")
)

func TestMain(m *testing.M) { testbed.MainOf(m, func() { sluice.Main(sluice.Options{}) }) }

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// keep sets the names that there are now against those of a file.
func keep(t *testing.T, file string, names []string) {
	require.NotEmpty(t, names)
	path := "testdata/" + file
	promised := strings.FieldsFunc(read(t, path), func(r rune) bool { return r == '\n' })
	lacking := func(all, some []string) []string {
		return slices.DeleteFunc(slices.Clone(some), func(name string) bool { return slices.Contains(all, name) })
	}
	assert.Empty(t, lacking(names, promised), "these are promised, and are gone")
	if *update {
		all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, names))))
		require.NoError(t, os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o600))
		return
	}
	assert.Empty(t, lacking(promised, names), "these are new: once they are right, -args -update promises them")
}

// generated holds a file to the text that it should have.
func generated(t *testing.T, path, text string) {
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	assert.Equal(t, text, read(t, path), "-args -update writes %s anew", path)
}

func TestCommandsAndFlags(t *testing.T) {
	t.Parallel()
	var (
		names []string
		walk  func(*cobra.Command)
	)
	walk = func(c *cobra.Command) {
		names = append(names, c.CommandPath())
		c.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if names = append(names, c.CommandPath()+" --"+f.Name); f.Shorthand != "" {
				names = append(names, c.CommandPath()+" -"+f.Shorthand)
			}
			if value, ok := f.Value.(cli.Flag); ok {
				for _, choice := range value.Words {
					names = append(names, c.CommandPath()+" --"+f.Name+" "+choice)
				}
			}
		})
		for _, member := range c.Commands() {
			walk(member)
		}
	}
	walk(unconnected().CommandLine(cli.NewTerminal(nil, io.Discard, io.Discard, nil), nil).Root())
	keep(t, "commands.txt", names)
}

func TestSettings(t *testing.T) {
	t.Parallel()
	var names []string
	documented := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(SLUICE_\\w+)` \\|([^|]*)").FindAllStringSubmatch(read(t, "../../docs/running.md"), -1) {
		documented[row[1]] = strings.Trim(row[2], " `")
	}
	for field := range reflect.TypeFor[settings.Settings]().Fields() {
		if name := field.Tag.Get("env"); name != "" {
			names = append(names, name)
			if value, has := field.Tag.Lookup("envDefault"); has {
				assert.Equal(t, value, documented[name], "the default of %s in docs/running.md", name)
			}
		}
	}
	assert.ElementsMatch(t, names, slices.Collect(maps.Keys(documented)), "the table in docs/running.md")
	keep(t, "settings.txt", names)
}

// The tests of dashboards hold that table to what is served.
func TestMetrics(t *testing.T) {
	t.Parallel()
	var names []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(sluice_\\w+)` \\| (\\w+) \\|([^|]*)").FindAllStringSubmatch(read(t, "../../docs/monitoring.md"), -1) {
		names = append(names, row[1]+" "+row[2])
		for _, label := range regexp.MustCompile(`\w+`).FindAllString(row[3], -1) {
			names = append(names, row[1]+"{"+label+"}")
		}
	}
	keep(t, "metrics.txt", names)
}

// fields lists the paths of a schema's properties and of its choices. It enters a definition once on each path.
func fields(path string, s *resource.Schema, definitions map[string]*resource.Schema, entered ...string) (names []string) {
	if name := s.Ref[strings.LastIndex(s.Ref, "/")+1:]; name != "" {
		if slices.Contains(entered, name) {
			return nil
		}
		return fields(path, definitions[name], definitions, append(slices.Clip(entered), name)...)
	}
	for _, choice := range s.Enum {
		names = append(names, path+" = "+choice)
	}
	if s.Items != nil {
		names = append(names, fields(path+"[]", s.Items, definitions, entered...)...)
	}
	if values := new(resource.Schema); json.Unmarshal(s.Others, values) == nil {
		names = append(names, fields(path+"[]", values, definitions, entered...)...)
	}
	for name, inner := range s.Properties {
		names = append(append(names, path+"."+name), fields(path+"."+name, inner, definitions, entered...)...)
	}
	return names
}

func TestResourceFields(t *testing.T) {
	t.Parallel()
	printed := testbed.BareSite(t).Run(0, "schema")
	generated(t, schemaFile, printed.Stdout)
	schema := testbed.JSON[*resource.Schema](t, printed)
	keep(t, "resources.txt", slices.AppendSeq(resourceFields(schema), maps.Keys(schema.Properties)))
}

// These are the keys and the words that the JSON Schema leaves open.
func TestTheWordsOfEachReleaseApply(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	testbed.Exec(t, site.DB, `create table lead (id int primary key, name text, seen timestamptz, open bool, marks text[])`)
	site.Run(0, "apply", "-f", site.File("words.yaml", read(t, "testdata/words.yaml")))
}

func resourceFields(schema *resource.Schema) (names []string) {
	for _, kind := range schema.AllOf {
		names = append(names, fields(kind.If.Properties["kind"].Enum[0], kind.Then.Properties["spec"], schema.Definitions)...)
	}
	return names
}

// shape is the part of an OpenAPI schema that names things.
type shape struct {
	Ref        string `json:"$ref"`
	Enum       []string
	Items      *shape
	Properties map[string]*shape
}

// keys goes by a route's own JSON, since the names of schemas are those of Go's types, and are not promised.
func (s *shape) keys(schemas map[string]*shape, entered ...string) (names []string) {
	if s == nil {
		return nil
	}
	if name := s.Ref[strings.LastIndex(s.Ref, "/")+1:]; name != "" && !slices.Contains(entered, name) {
		return schemas[name].keys(schemas, append(slices.Clip(entered), name)...)
	}
	names = s.Items.keys(schemas, entered...)
	for _, choice := range s.Enum {
		names = append(names, "="+choice)
	}
	for name, inner := range s.Properties {
		names = append(names, name)
		for _, key := range inner.keys(schemas, entered...) {
			names = append(names, name+"."+key)
		}
	}
	return names
}

func TestRoutesAndTheirJSON(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	token := strings.TrimSpace(site.Run(0, "token", "create", "--role", "viewer").Stdout)
	server := site.Start("server", "--listen", "127.0.0.1:0").Logged("listening url=")
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		get(t, server+path, "")
	}
	body := get(t, server+"/api/openapi.json", "Bearer "+token)

	type content struct {
		Content map[string]struct{ Schema *shape }
	}
	var document struct {
		Paths map[string]map[string]struct {
			Parameters []struct {
				Name, In string
				Schema   *shape
			}
			RequestBody content
			Responses   map[string]content
		}
		Components struct{ Schemas map[string]*shape }
	}
	require.NoError(t, json.Unmarshal(body, &document))
	var names []string
	for path, methods := range document.Paths {
		for method, operation := range methods {
			route := strings.ToUpper(method) + " " + path
			names = append(names, route)
			for _, p := range operation.Parameters {
				names = append(names, fmt.Sprint(route, " ", p.In, " ", p.Name))
				for _, choice := range p.Schema.keys(document.Components.Schemas) {
					names = append(names, fmt.Sprint(route, " ", p.In, " ", p.Name, choice))
				}
			}
			operation.Responses["takes"] = operation.RequestBody
			for status, each := range operation.Responses {
				for _, key := range each.Content["application/json"].Schema.keys(document.Components.Schemas) {
					names = append(names, fmt.Sprint(route, " ", status, " ", key))
				}
				for _, key := range each.Content["application/problem+json"].Schema.keys(document.Components.Schemas) {
					names = append(names, "a problem's "+key)
				}
			}
		}
	}
	keep(t, "routes.txt", names)
}
