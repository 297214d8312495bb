package channel_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/channel"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker/engine"
)

func newApply(t *testing.T) func(role access.Role, content string) error {
	t.Helper()
	db := testbed.DB(t)
	e := engine.New(engine.Config{DB: db, Redis: testbed.Redis(t), Log: testbed.Logger(t)})
	store := resource.NewStore(resource.Config{DB: db, Engine: e}, channel.Kind())
	return func(role access.Role, content string) error {
		_, err := store.Apply(t.Context(), access.Actor{Name: "ada", Role: role}, resource.File{Name: "f.yaml", Content: []byte(content)})
		return err
	}
}

func TestApplyChecksASpecByField(t *testing.T) {
	t.Parallel()
	const mail, literal = `type: smtp, from: a@a.test, to: [b@a.test], `, "url: a robot's URL holds its token"
	const many = `type: smtp, url: "${secret:U}", from: a@a.test, to: [`
	apply := newApply(t)
	for spec, want := range map[string]string{
		``:                                 `type: "" is not a type of channel: choose one of dingtalk, feishu, inbox, slack, smtp, webhook, wecom`,
		`type: inbox, url: "${secret:U}"`:  "url: the type inbox does not take it",
		`type: webhook`:                    "url: it is missing, and the type webhook needs it",
		`type: webhook, url: "ftp://a"`:    "url: expected ${secret:NAME}, or a URL that starts with https://",
		`type: webhook, url: "https:///a"`: "url: it names no host",

		`type: webhook, url: "https://a.test", to: [a@a.test]`:                  "to: the type webhook does not take it",
		`type: webhook, url: "https://a.test", secret: TOKEN`:                   "secret: secrets are never stored",
		`type: webhook, url: "https://a.test", headers: {Authorization: TOKEN}`: "headers.Authorization: secrets are never stored",

		many + strings.Repeat("b@a.test, ", 100) + "]": "",
		many + strings.Repeat("b@a.test, ", 101) + "]": "to: a mail server need take no more than 100 recipients",

		`type: slack, url: "${secret:U}", secret: "${secret:K}"`:               "secret: the type slack does not take it",
		`type: feishu, url: "${secret:U}", headers: {A: b}`:                    "headers: the type feishu does not take it",
		`type: slack, url: "https://a.test/services/T/B/TOKEN"`:                literal,
		`type: slack, url: "https://a.test/services/${secret:T}/B/TOKEN"`:      literal,
		`type: feishu, url: "https://${secret:HOST}/hook/TOKEN"`:               literal,
		`type: dingtalk, url: "https://a.test/?access_token=TOKEN${secret:T}"`: literal,
		`type: wecom, url: "https://a.test/send?key=${secret:T}&key=TOKEN"`:    literal,
		`type: wecom, url: "TOKEN"`:                                            "url: expected ${secret:NAME}",
		`type: slack, url: "https://a.test/services/${secret:T}"`:              "",
		`type: dingtalk, url: "https://a.test/send?access_token=${secret:T}"`:  "",

		`type: smtp, url: "smtp://a.test", to: [b@a.test]`:                             "from: it is missing",
		`type: smtp, url: "smtp://a.test", from: a@a.test, to: []`:                     "to: it is missing",
		`type: smtp, url: "smtp://a.test", from: ada, to: [b@a.test]`:                  `from: "ada" is not one mail address`,
		`type: smtp, url: "smtp://a.test", from: a@a.test, to: [b@a.test, "c@a, d@a"]`: `to[1]: "c@a, d@a" is not one mail address`,

		mail + `url: "smtp://u:TOKEN@a.test"`:               "url: secrets are never stored",
		mail + `url: "https://a.test"`:                      "url: expected ${secret:NAME}, or a URL that starts with smtp:// or smtps://",
		mail + `url: "smtp://:587"`:                         "url: it is not of the form",
		mail + `url: "smtp://a.test?tls=off"`:               "url: it takes no parameter but ca=",
		mail + `url: "smtp://a.test?ca=/on/the/worker.pem"`: "",
		mail + `url: "smtp://a.test:70000"`:                 "url: its port is over 65535",
		mail + `url: "smtp://u@a.test"`:                     "url: give both a user and a password",
		mail + `url: "smtps://u@a.test:${secret:P}@a.test"`: "",
		mail + `url: "${secret:U}"`:                         "",
	} {
		err := apply(access.Admin, "kind: Channel\nname: ops\nspec: {"+strings.ReplaceAll(spec, "TOKEN", token)+"}")
		if want == "" {
			require.NoError(t, err, spec)
			continue
		}
		require.ErrorContains(t, err, "line 3: spec."+want, spec)
		assert.NotContains(t, err.Error(), token)
	}
}

func TestAnAdminAloneAppliesTheDocsExampleOfEachType(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../../docs/channels.md")
	require.NoError(t, err)
	examples := strings.Join(regexp.MustCompile("(?s)kind: Channel\n[^`]*").FindAllString(string(page), -1), "---\n")
	for _, typeName := range channel.Types() {
		assert.Contains(t, examples, "type: "+typeName)
	}
	apply := newApply(t)
	assert.Equal(t, fault.Forbidden, fault.KindOf(apply(access.Operator, examples)))
	require.NoError(t, apply(access.Admin, examples))
}
