package console

import (
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"sync"

	"golang.org/x/text/language"
)

var (
	//go:embed templates
	templateFiles embed.FS
	// Each file holds the phrases of one area, by language. A phrase is its own key in English. A code, such as a
	// status, has an English phrase too.
	//go:embed phrases
	phraseFiles embed.FS
)

const english, chinese = "en", "zh-Hans"

// pages are the templates in one language.
type pages struct {
	language  string
	phrases   map[string]string
	templates func() *template.Template
}

type languages map[string]*pages

func newLanguages() languages {
	phrases := map[string]map[string]string{english: {}, chinese: {}}
	files, _ := phraseFiles.ReadDir("phrases") // what is embedded always reads
	for _, file := range files {
		content, _ := phraseFiles.ReadFile("phrases/" + file.Name())
		var area map[string]map[string]string
		if err := json.Unmarshal(content, &area); err != nil {
			panic(err) // it is embedded, and tested
		}
		for name := range area {
			maps.Copy(phrases[name], area[name])
		}
	}
	all := languages{}
	for name := range phrases {
		p := &pages{language: name, phrases: phrases[name]}
		p.templates = sync.OnceValue(func() *template.Template {
			// A run has only the counters that its tasks have counted, and the others must read as 0.
			return template.Must(template.New("").Option("missingkey=zero").Funcs(p.functions()).ParseFS(templateFiles, "templates/*.html"))
		})
		all[name] = p
	}
	return all
}

var offered = language.NewMatcher([]language.Tag{language.English, language.SimplifiedChinese})

// of picks the language that the user chose, and otherwise their browser's.
func (l languages) of(r *http.Request) *pages {
	for _, chosen := range []string{r.URL.Query().Get("language"), preference(r, "language")} {
		if l[chosen] != nil {
			return l[chosen]
		}
	}
	_, index := language.MatchStrings(offered, r.Header.Get("Accept-Language"))
	return l[[]string{english, chinese}[index]]
}

// singulars are the English of phrases that count one thing.
var singulars = map[string]string{"1 rows": "1 row", "1 members": "1 member", "1 candidates": "1 candidate"}

// say translates a phrase, and fills it in.
func (p *pages) say(phrase string, args ...any) string {
	if translated, ok := p.phrases[phrase]; ok {
		phrase = translated
	}
	if len(args) == 0 {
		return phrase
	}
	said := fmt.Sprintf(phrase, args...)
	return cmp.Or(singulars[said], said)
}
