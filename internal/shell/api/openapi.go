package api

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

var qualified = regexp.MustCompile(`(?:[\w.-]+/)*(\w+)\.(\w+)|\W`)

// schemaName begins with a type's package, since a word such as Member means something else in each.
func schemaName(t reflect.Type, hint string) string {
	if !strings.Contains(t.String(), ".") || strings.Contains(t.String(), "struct {") {
		return huma.DefaultSchemaNamer(t, hint)
	}
	return qualified.ReplaceAllStringFunc(t.String(), func(found string) string {
		parts := qualified.FindStringSubmatch(found)
		if pkg := parts[1]; pkg != "" && pkg != "models" && pkg != "api" && pkg != "huma" && !strings.HasPrefix(strings.ToLower(parts[2]), pkg) {
			return strings.ToUpper(pkg[:1]) + pkg[1:] + parts[2]
		}
		return parts[2]
	})
}

// correct mends what huma reads wrongly from Go's types.
func correct(schemas map[string]*huma.Schema) {
	// It takes the fields of an embedded pointer for required, and lets the run's Held, which is not sent, hide the one that is.
	report := schemas["WorkReport"]
	report.Required = append([]string{"problems"}, schemas["Run"].Required...)
	report.Properties["held"] = &huma.Schema{Type: huma.TypeBoolean}

	// It lets every list be null. One that is always there is [] when it is empty.
	for _, schema := range schemas {
		for name, property := range schema.Properties {
			if property.Type == huma.TypeArray && slices.Contains(schema.Required, name) {
				property.Nullable = false
			}
		}
	}
}
