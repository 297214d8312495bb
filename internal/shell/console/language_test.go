package console

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/graphs/review"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/models"
)

var (
	phrase = regexp.MustCompile(`(?:[{(]t |\.Say\(|ShowList\(v, "\w+", )"([^"]+)"[^+]`)
	verb   = regexp.MustCompile(`%[sd]`)
)

func words[T any](codes []T) (all []string) {
	for _, code := range codes {
		all = append(all, fmt.Sprint(code))
	}
	return all
}

func TestEveryPhraseIsTranslated(t *testing.T) {
	all := allLanguages(t)
	codes := slices.Concat(words(models.Statuses()), words(models.RunStatuses()), words(archive.States()),
		words(audience.DeliveryStatuses()), words(models.Skips()), words(models.Occasions()), rule.String.Operators(), []string{"onEnter", "onEach", "onLeave"})
	codes = append(codes, words(extraction.Statuses())...)
	for _, status := range review.CandidateStatuses() {
		codes = append(codes, "candidate."+string(status))
	}
	assert.Subset(t, slices.Collect(maps.Keys(all[english].phrases)), codes)

	used := slices.Collect(maps.Keys(all[english].phrases))
	for _, pattern := range []string{"*.go", "templates/*.html", "../../feature/*/*.go", "../../feature/*/templates/*.html"} {
		files, err := filepath.Glob(pattern)
		require.NoError(t, err)
		for _, file := range files {
			source, err := os.ReadFile(file)
			require.NoError(t, err)
			for _, found := range phrase.FindAllSubmatch(source, -1) {
				used = append(used, string(found[1]))
			}
		}
	}
	require.Contains(t, used, "Save and run")
	used = append(used, merge.Rules()...)
	for _, each := range used {
		translated, ok := all[chinese].phrases[each]
		assert.True(t, ok, "%q has no Chinese", each)
		assert.Equal(t, verb.FindAllString(each, -1), verb.FindAllString(translated, -1), each)
	}
}

func TestTheBrowserPicksTheLanguage(t *testing.T) {
	all := allLanguages(t)
	for accepted, want := range map[string]string{"": english, "zh-CN,zh;q=0.9,en;q=0.8": chinese, "zh": chinese, "de,en;q=0.5": english} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		request.Header.Set("Accept-Language", accepted)
		assert.Equal(t, want, all.of(request).language, accepted)
	}
}

func TestOneThingIsCountedInTheSingular(t *testing.T) {
	t.Parallel()
	p := allLanguages(t)[english]
	assert.Equal(t, []string{"1 row", "11 rows", "1 candidate"}, []string{p.Say("%s rows", "1"), p.Say("%s rows", "11"), p.Say("%d candidates", 1)})
}

func allLanguages(t *testing.T) languages {
	folders, err := filepath.Glob("../../feature/*")
	require.NoError(t, err)
	var sections []Section
	for _, folder := range folders {
		sections = append(sections, Section{Files: os.DirFS(folder)})
	}
	return New(Config{}, sections...).newLanguages()
}
