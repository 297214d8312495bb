// Package browsertest drives the console in a headless Chromium, by keyboard where it can. It is apart from webtest
// because chromedp is slow to link.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

// Browser is one tab of a headless Chromium.
type Browser struct {
	t   *testing.T
	ctx context.Context //nolint:containedctx // it stands for the tab
}

// New starts a browser. The test fails if its log gets an error, other than one that has an expected text.
func New(t *testing.T, expected ...string) *Browser {
	testbed.RequireSlow(t)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WindowSize(1360, 900),
		chromedp.WSURLReadTimeout(testbed.Patience), chromedp.Flag("lang", "en"), chromedp.Flag("disable-component-update", true))
	if os.Geteuid() == 0 { // Chromium will not start as root with its sandbox
		options = append(options, chromedp.NoSandbox)
	}
	allocated, release := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(release)
	ctx, closeTab := chromedp.NewContext(allocated)
	require.NoError(t, chromedp.Do(ctx), "`make test-all` installs Chromium")
	messages, errors := chromedp.Console(ctx), make(chan []string, 1)
	go func() {
		var logged []string
		for m, err := range messages {
			if err != nil {
				break
			}
			foreseen := slices.ContainsFunc(expected, func(text string) bool { return strings.Contains(m.Text, text) })
			if !foreseen && (m.Type == chromedp.ConsoleError || m.Type == chromedp.ConsoleException) {
				logged = append(logged, m.Text+" at "+m.URL)
			}
		}
		errors <- logged
	}()
	t.Cleanup(func() {
		closeTab()
		assert.Empty(t, testbed.Receive(t, errors), "the browser's log")
	})
	return &Browser{t, ctx}
}

// Do takes steps, which must succeed.
func (b *Browser) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testbed.Patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

// Open goes to an address.
func (b *Browser) Open(url string) { b.t.Helper(); b.Do(chromedp.Navigate(url)) }

// Until waits for an expression to be true, through any change of page.
func (b *Browser) Until(format string, args ...any) {
	b.t.Helper()
	expression := fmt.Sprintf(`document.readyState === "complete" && !document.querySelector("form[aria-busy]") && !!(`+format+`)`, args...)
	defer func() {
		if b.t.Failed() {
			text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.body.innerText`))
			b.t.Log("the page says:\n", text)
		}
	}()
	testbed.Until(b.t, expression, func() bool {
		done, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](expression))
		return err == nil && done
	})
}

// Sees waits for an element to hold a text.
func (b *Browser) Sees(selector, text string) {
	b.t.Helper()
	b.Until(`document.querySelector(%q)?.innerText.includes(%q)`, selector, text)
}

// Focus goes to a control, as Tab would.
func (b *Browser) Focus(selector string) {
	b.t.Helper()
	b.Until(`(document.querySelector(%[1]q)?.focus(), document.activeElement.matches(%[1]q))`, selector)
}

// Press goes to a control, and presses Enter.
func (b *Browser) Press(selector string) { b.t.Helper(); b.Enter(selector, "\r") }

// Enter goes to a control, and types keys.
func (b *Browser) Enter(selector, keys string) {
	b.t.Helper()
	b.Focus(selector)
	b.Do(chromedp.KeyEvent(keys))
}

// Set changes a control's value at once, as a pick from a list or a paste does.
func (b *Browser) Set(selector, value string) {
	b.t.Helper()
	b.Focus(selector)
	b.Until(`(e => (e.value = %[1]q, e.dispatchEvent(new Event("input", {bubbles: true})), e.value === %[1]q))(document.activeElement)`, value)
}

// Type types keys wherever the focus is.
func (b *Browser) Type(keys string) { b.t.Helper(); b.Do(chromedp.KeyEvent(keys)) }

// Middle returns where the middle of an element is in the window.
func (b *Browser) Middle(selector string) (x, y float64) {
	b.t.Helper()
	expression := fmt.Sprintf(`(r => [r.x + r.width / 2, r.y + r.height / 2])(document.querySelector(%q).getBoundingClientRect())`, selector)
	at, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]float64](expression))
	require.NoError(b.t, err)
	return at[0], at[1]
}
