package resource_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
)

func inUTF16(order binary.AppendByteOrder, text string) string {
	var content []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		content = order.AppendUint16(content, unit)
	}
	return string(content)
}

func TestFilesAreReadAsUsersSaveThem(t *testing.T) {
	t.Parallel()
	const (
		first   = "kind: Pump\nname: 水泵\nspec:\n  note: |-\n    a/b\n    😀\n"
		second  = "kind: Tank\nname: t\n"
		asYAML  = first + "---\n" + second
		escaped = `{"kind":"Pump","name":"\u6c34\u6cf5","spec":{"note":"a\/b\n\ud83d\ude00"}}`
		asJSON  = "[\n\t" + escaped + ",\n\t{\n\t\t\"kind\": \"Tank\",\n\t\t\"name\": \"t\", \"spec\": null\n\t}\n]\n"
	)
	f := newFixture(t)
	assert.Equal(t, []string{"pump/水泵 created 1", "tank/t created 1"}, f.apply(t, asYAML))
	assert.JSONEq(t, `{"note": "a/b\n😀"}`, string(f.get(t, "pump/水泵").Spec))
	for name, content := range map[string]string{
		"empty documents":       "---\n# none\n---\n" + first + "---\n---\nnull\n---\n" + second + "...\n---\n",
		"a BOM and CRLF":        "\ufeff" + strings.ReplaceAll(asYAML, "\n", "\r\n"),
		"files joined by cat":   "\ufeff" + first + "\ufeff---\n\ufeff" + second,
		"UTF-16, little-endian": inUTF16(binary.LittleEndian, strings.ReplaceAll(asYAML, "\n", "\r\n")),
		"UTF-16, big-endian":    inUTF16(binary.BigEndian, asYAML),
		"JSON":                  asJSON,
		"JSON with a BOM":       "\ufeff" + asJSON,
		"JSON in UTF-16":        inUTF16(binary.LittleEndian, asJSON),
	} {
		changes, err := f.Apply(t.Context(), admin, file(content))
		if assert.NoError(t, err, name) {
			assert.Equal(t, []string{"pump/水泵 unchanged 1", "tank/t unchanged 1"}, summary(changes), name)
		}
	}
}

func TestWhatIsListedCanBeApplied(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(t, tankNamed("t")+"folder: a/b\ndescription: \"<it's> \\x7f\\N\\uFFFE?\"\n"+
		pumpWith("p", `tank: t, extra: [1.50, 1e3], schedule: {cron: "@daily"}, policy: {retry: {max: 0}}`))
	listed, err := f.List(t.Context(), viewer, resource.Filter{})
	require.NoError(t, err)
	content, err := json.MarshalIndent(listed, "", "  ")
	require.NoError(t, err)
	assert.Equal(t, []string{"pump/p unchanged 1", "tank/t unchanged 1"}, f.apply(t, string(content)))
}

func TestFilesThatCannotBeRead(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for content, why := range map[string]string{
		"":                           "there is no resource to apply",
		"# none\n---\n[]":            "there is no resource to apply",
		"kind: Pump\nname: a: b":     "f.yaml is not YAML or JSON in UTF-8: yaml: line 2",
		"kind: Pump\nname: \xb9\xa4": "f.yaml is not YAML or JSON in UTF-8",
		"{\"name\": \"\xb9\xa4\"}":   "f.yaml is not YAML or JSON in UTF-8",
		"\xff\xfek\x00i":             "f.yaml is not YAML or JSON in UTF-8",

		strings.Repeat("#", resource.MaxFileBytes+1): "f.yaml is over the limit of 8 MiB",
	} {
		_, err := f.Apply(t.Context(), admin, file(content))
		requireFault(t, err, fault.Invalid, why)
	}
}

func TestAliasesCannotBlowAFileUp(t *testing.T) {
	t.Parallel()
	doubling := func(format string) string {
		levels := "a0: &a0 {k: v}"
		for i := range 40 {
			levels += fmt.Sprintf(", a%d: &a%[1]d "+format, i+1, i)
		}
		return "extra: {" + levels + "}"
	}
	var wide strings.Builder
	for i := range 600 {
		fmt.Fprintf(&wide, "k%d: v, ", i)
	}
	long, many := strings.Repeat("x", 1<<20), strings.Repeat("*a, ", 600)
	f := newFixture(t)
	for name, spec := range map[string]string{
		"lists that double":   doubling("[*a%[2]d, *a%[2]d]"),
		"merges that double":  doubling("{<<: [*a%[2]d, *a%[2]d]}"),
		"a list in itself":    "extra: &a [*a]",
		"a merge of itself":   "extra: &a {<<: *a}",
		"a long text":         "note: &a " + long + ", extra: [" + many + "]",
		"a long key":          "extra: {? " + long + " : [" + strings.Repeat("1, ", 100) + "]}",
		"a wide merge":        "extra: [&a {" + wide.String() + "}, {<<: [" + many + "]}]",
		"many unknown fields": "extra: &a {" + wide.String() + "}, valves: [" + many + "]",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			problems := f.problems(t, "[{kind: Pump, name: p, spec: {"+spec+"}}, {kind: Tank, name: t}]")
			require.Len(t, problems, 1)
			assert.Contains(t, problems[0].Message, "with its aliases expanded")
		})
	}
}

func FuzzFile(f *testing.F) {
	f.Add("kind: Pump\nname: a\nspec: &s\n  rate: 1\n  valves: [{name: x}]\n  extra: {a: [1.5, ~, yes]}\n  schedule: {cron: '0 * * * *'}\n---\n{kind: pump, name: b, spec: {<<: *s}}")
	f.Add(`[{"kind": "Pump", "name": "a", "spec": {"since": "2025-03-01", "policy": {"timeout": "1h", "retry": {"max": 1}}}}]`)
	store := resource.NewStore(resource.Config{Timezone: "UTC"}, pumps)
	f.Fuzz(func(t *testing.T, content string) {
		problems, err := store.Check(resource.File{Name: "f.yaml", Content: []byte(content)})
		if err != nil {
			assert.Equal(t, fault.Invalid, fault.KindOf(err))
		}
		for _, problem := range problems {
			assert.NotEmpty(t, problem.Message)
		}
	})
}
