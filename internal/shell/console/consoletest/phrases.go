// Package consoletest checks that a folder's part of the console is translated.
package consoletest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/shell/console"
)

var (
	usedPhrase = regexp.MustCompile(`(?:[{(]t |\.Say\(|ShowList\(v, "\w+", |Path: "[^"]+", Title: )"([^"]+)"[^+]`)
	formatVerb = regexp.MustCompile(`%[sd]`)
)

// CheckPhrases requires Chinese for every code, and for every phrase that the Go files and templates of a folder use.
// It sees only that folder's phrases.json and the frame's. computed lists the phrases that reach Say through a variable.
func CheckPhrases(t *testing.T, folder string, computed ...string) {
	t.Helper()
	phrases, used := load(folder), computed
	for code := range phrases["en"] {
		used = append(used, code)
	}
	sources, _ := filepath.Glob(filepath.Join(folder, "*.go")) // the patterns are valid
	templates, _ := filepath.Glob(filepath.Join(folder, "templates", "*.html"))
	for _, file := range append(sources, templates...) {
		if strings.HasSuffix(file, "_test.go") {
			continue
		}
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, found := range usedPhrase.FindAllSubmatch(source, -1) {
			used = append(used, string(found[1]))
		}
	}
	require.Greater(t, len(used), len(computed)+len(phrases["en"]), "the folder uses no phrase")
	for _, phrase := range used {
		translated, ok := phrases["zh-Hans"][phrase]
		assert.True(t, ok, "%q has no Chinese", phrase)
		assert.Equal(t, formatVerb.FindAllString(phrase, -1), formatVerb.FindAllString(translated, -1), phrase)
	}
}

// CheckCodes requires English for each of the codes, such as statuses, under the key prefix + code.
func CheckCodes[T any](t *testing.T, folder, prefix string, codes []T) {
	t.Helper()
	english := load(folder)["en"]
	for _, code := range codes {
		assert.NotEmpty(t, english[prefix+fmt.Sprint(code)], "%s%v has no English", prefix, code)
	}
}

func load(folder string) map[string]map[string]string {
	return console.New(console.Config{}, console.Section{Files: os.DirFS(folder)}).Phrases()
}
