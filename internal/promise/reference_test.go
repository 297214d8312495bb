package promise

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/shell/cli"
	"github.com/sluice/sluice/internal/testbed"
)

const referenceHead = `<!-- Written from the commands' help by: go test ./internal/promise -args -update -->
# Reference

This page has every command with its flags. Each also takes ` + "`--json` and `--help`" + `; see [Commands](commands.md) for what they share.
The [fields of resources](resources.md), the [settings](running.md#settings) and the [metrics](monitoring.md) have tables of their own,
which tests hold to the code.
`

func TestTheReferenceOfCommands(t *testing.T) {
	t.Parallel()
	var page strings.Builder
	cell := strings.NewReplacer("|", `\|`, "<", "&lt;").Replace
	var describe func(*cobra.Command, []string)
	describe = func(c *cobra.Command, flags []string) {
		c.LocalFlags().VisitAll(func(f *pflag.Flag) {
			value, usage := pflag.UnquoteUsage(f)
			name := strings.TrimSpace("--" + f.Name + " " + strings.ReplaceAll(value, "|", `\|`))
			if f.Shorthand != "" {
				name = "-" + f.Shorthand + ", " + name
			}
			if !slices.Contains([]string{"", "0", "0s", "false", "[]", access.Login()}, f.DefValue) { // a login differs between machines
				usage += " (default " + f.DefValue + ")"
			}
			flags = append(slices.Clip(flags), "`"+name+"` "+cell(usage))
		})
		for _, member := range c.Commands() {
			describe(member, flags)
		}
		if !c.HasSubCommands() {
			usage := strings.TrimPrefix(c.Parent().CommandPath()+" "+c.Use, "sluice ")
			fmt.Fprintf(&page, "| `%s` | %s | %s |\n", strings.ReplaceAll(usage, "|", `\|`), cell(c.Short), strings.Join(flags, "<br>"))
		}
	}
	root := unconnected().CommandLine(cli.NewTerminal(nil, io.Discard, io.Discard, nil), nil).Root()
	for _, group := range root.Groups() {
		fmt.Fprintf(&page, "\n## %s\n\n| `sluice` | Does | Flags |\n|---|---|---|\n", strings.TrimSuffix(group.Title, ":"))
		for _, command := range root.Commands() {
			if command.GroupID == group.ID {
				describe(command, nil)
			}
		}
	}
	generated(t, "../../docs/reference.md", referenceHead+page.String())
}

// The table of kinds in docs/resources.md says which page that is.
func TestEachFieldOfAKindIsOnItsPage(t *testing.T) {
	t.Parallel()
	index := read(t, "../../docs/resources.md")
	for _, path := range resourceFields(testbed.JSON[*resource.Schema](t, testbed.BareSite(t).Run(0, "schema"))) {
		words := regexp.MustCompile(`[\w+]+`).FindAllString(path, -1)
		row := words[0]
		if strings.Contains(path, ".notify[]") {
			row = "Channel"
		} else if words[1] == "schedule" || words[1] == "policy" {
			row = words[1]
		}
		found := regexp.MustCompile(`(?m)^\| [^|]*\b` + row + `\b[^|]*\| (?:this one|\[.*\]\((.*)\)) \|$`).FindStringSubmatch(index)
		require.NotNil(t, found, "docs/resources.md has no row for %s", row)
		page := index
		if found[1] != "" {
			page = read(t, "../../docs/"+found[1])
		}
		word := regexp.QuoteMeta(words[len(words)-1])
		assert.True(t, regexp.MustCompile("`[^`\n]*\\b"+word+"\\b[^`\n]*`|\\b"+word+":").MatchString(page), "%s is not on its page", path)
	}
}

func TestEachLinkInTheDocsLeadsSomewhere(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	readme := read(t, "../../README.md")
	for _, page := range pages {
		assert.Contains(t, readme, "(docs/"+filepath.Base(page)+")", "README's table of pages")
	}
	links, unspelled := regexp.MustCompile(`\]\(([\w./-]*)#?([\w-]*)\)`), regexp.MustCompile(`[^\w\n#-]`)
	for _, page := range append(pages, "../../README.md", "../../CONTRIBUTING.md") {
		for _, link := range links.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); assert.NoError(t, err, "a link in %s", page) && link[2] != "" {
				anchors := unspelled.ReplaceAllString(strings.ReplaceAll(strings.ToLower(read(t, target)), " ", "-"), "")
				found := strings.Contains(anchors, "#-"+link[2]+"\n") // assert.Contains would print the page
				assert.True(t, found, "%s links to %s#%s", page, link[1], link[2])
			}
		}
	}
}
