package api

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

// qualified matches a type's name with the path of its package, or a sign between such names.
var qualified = regexp.MustCompile(`((?:[\w.-]+/)*)(\w+)\.(\w+)|\W`)

// schemaNames holds the names that routes have chosen, by the type's name after the path of its package.
type schemaNames map[string]string

// NameSchema names the schema of the type T in the OpenAPI document. Call it before adding a route that uses T. Two types of
// one name make the router panic.
func NameSchema[T any](a *Router, name string) {
	t := reflect.TypeFor[T]()
	a.schemaNames[t.PkgPath()+"."+t.Name()] = name
}

// of returns the name of a type's schema. A name that was not chosen begins with the type's package, since a word such as Member means
// something else in each package.
func (chosen schemaNames) of(t reflect.Type, hint string) string {
	if !strings.Contains(t.String(), ".") || strings.Contains(t.String(), "struct {") {
		return huma.DefaultSchemaNamer(t, hint)
	}
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name := t.String()
	if t.Name() != "" {
		name = t.PkgPath() + "." + t.Name()
	}
	return qualified.ReplaceAllStringFunc(name, func(found string) string {
		if name := chosen[found]; name != "" {
			return name
		}
		parts := qualified.FindStringSubmatch(found)
		folder, pkg, name := parts[1], parts[2], parts[3]
		if pkg == "runs" {
			pkg = "work" // the published names are WorkReport and so on
		}
		general := slices.Contains([]string{"", "models", "api", "v2"}, pkg) || strings.HasSuffix(folder, "/feature/") // v2 is huma
		if general || strings.HasPrefix(strings.ToLower(name), pkg) {
			return name
		}
		return strings.ToUpper(pkg[:1]) + pkg[1:] + name
	})
}

// fixSchemas corrects what huma derives wrongly from Go's types.
func fixSchemas(registry huma.Registry, reportSections []reflect.Type) {
	// A run's report writes the fields of its section beside its own.
	schemas := registry.Map()
	report := schemas["WorkReport"]
	for _, section := range reportSections {
		maps.Copy(report.Properties, huma.SchemaFromType(registry, section).Properties)
	}

	// huma lets every list be null, but a required list is [] when it is empty.
	for _, schema := range schemas {
		for name, property := range schema.Properties {
			if property.Type == huma.TypeArray && slices.Contains(schema.Required, name) {
				property.Nullable = false
			}
		}
	}
}
