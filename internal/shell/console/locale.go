package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"sync"

	"golang.org/x/text/language"
)

const english, chinese = "en", "zh-Hans"

// Locale is the phrases and the templates of one language.
type Locale struct {
	language  string
	phrases   map[string]string
	templates func() *template.Template
}

// Language returns the locale's tag: en or zh-Hans.
func (p *Locale) Language() string { return p.language }

type locales map[string]*Locale

// Phrases returns the phrases of every section, by language. A phrase is its own key in English. A code, such as a
// status, has an English phrase too.
func (c *Console) Phrases() map[string]map[string]string {
	phrases := map[string]map[string]string{english: {}, chinese: {}}
	c.eachFile("phrases.json", func(_ string, content []byte) {
		var area map[string]map[string]string
		if err := json.Unmarshal(content, &area); err != nil {
			panic(err) // it is embedded, and tested
		}
		for name := range area {
			maps.Copy(phrases[name], area[name])
		}
	})
	return phrases
}

func (c *Console) newLocales() locales {
	all := locales{}
	for name, phrases := range c.Phrases() {
		p := &Locale{language: name, phrases: phrases}
		p.templates = sync.OnceValue(func() *template.Template {
			// A run has only the counters that its tasks have counted, and the others must read as 0.
			all := template.New("").Option("missingkey=zero")
			all.Funcs(c.functions(p)).Funcs(template.FuncMap{"slot": slotOf(all, false), "firstSlot": slotOf(all, true)})
			for _, section := range c.sections {
				all.Funcs(section.Functions)
			}
			c.eachFile("templates/*.html", func(_ string, content []byte) { template.Must(all.Parse(string(content))) })
			return all
		})
		all[name] = p
	}
	return all
}

var languageMatcher = language.NewMatcher([]language.Tag{language.English, language.SimplifiedChinese})

// of returns the locale that the user chose, and otherwise their browser's.
func (l locales) of(r *http.Request) *Locale {
	for _, chosen := range []string{r.URL.Query().Get("language"), preference(r, "language")} {
		if l[chosen] != nil {
			return l[chosen]
		}
	}
	_, index := language.MatchStrings(languageMatcher, r.Header.Get("Accept-Language"))
	return l[[]string{english, chinese}[index]]
}

// singulars are the English forms of phrases whose count is 1.
var singulars = map[string]string{"1 rows": "1 row", "1 members": "1 member", "1 candidates": "1 candidate"}

// Say translates a phrase into the language of the visit, and fills it in.
func (v *Visit) Say(phrase string, args ...any) string { return v.Locale.Say(phrase, args...) }

// Say translates a phrase, and fills it in.
func (p *Locale) Say(phrase string, args ...any) string {
	if translated, ok := p.phrases[phrase]; ok {
		phrase = translated
	}
	if len(args) == 0 {
		return phrase
	}
	said := fmt.Sprintf(phrase, args...)
	return cmp.Or(singulars[said], said)
}
