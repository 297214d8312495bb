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

// schemaName begins with a type's package, since a word such as Member means something else in each.
func schemaName(t reflect.Type, hint string) string {
	if !strings.Contains(t.String(), ".") || strings.Contains(t.String(), "struct {") {
		return huma.DefaultSchemaNamer(t, hint)
	}
	name := t.String()
	if t.Name() != "" {
		name = t.PkgPath() + "." + t.Name()
	}
	return qualified.ReplaceAllStringFunc(name, func(found string) string {
		parts := qualified.FindStringSubmatch(found)
		folder, pkg, name := parts[1], parts[2], parts[3]
		general := slices.Contains([]string{"", "models", "api", "v2"}, pkg) || strings.HasSuffix(folder, "/feature/") // v2 is huma
		if general || strings.HasPrefix(strings.ToLower(name), pkg) {
			return name
		}
		return strings.ToUpper(pkg[:1]) + pkg[1:] + name
	})
}

// correct fixes what huma reads wrongly from Go's types.
func correct(registry huma.Registry, reportSections []reflect.Type) {
	// A run's report writes the fields of its section beside its own.
	schemas := registry.Map()
	report := schemas["WorkReport"]
	for _, section := range reportSections {
		maps.Copy(report.Properties, huma.SchemaFromType(registry, section).Properties)
	}

	// It lets every list be null. One that is always there is [] when it is empty.
	for _, schema := range schemas {
		for name, property := range schema.Properties {
			if property.Type == huma.TypeArray && slices.Contains(schema.Required, name) {
				property.Nullable = false
			}
		}
	}
}
