package console

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheBrowserPicksTheLanguage(t *testing.T) {
	all := New(Config{}).newLocales()
	for accepted, want := range map[string]string{"": english, "zh-CN,zh;q=0.9,en;q=0.8": chinese, "zh": chinese, "de,en;q=0.5": english} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		request.Header.Set("Accept-Language", accepted)
		assert.Equal(t, want, all.of(request).language, accepted)
	}
}

func TestOneThingIsCountedInTheSingular(t *testing.T) {
	t.Parallel()
	p := New(Config{}).newLocales()[english]
	assert.Equal(t, []string{"1 row", "11 rows", "1 candidate"}, []string{p.Say("%s rows", "1"), p.Say("%s rows", "11"), p.Say("%d candidates", 1)})
}
