package console_test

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

// browser is a headless Chromium. The test fails if its log gets an error, other than one that has an expected text.
type browser struct {
	t   *testing.T
	ctx context.Context //nolint:containedctx // it stands for the tab
}

func newBrowser(t *testing.T, expected ...string) *browser {
	testbed.RequireSlow(t)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WindowSize(1360, 900),
		chromedp.WSURLReadTimeout(testbed.Patience), chromedp.Flag("lang", "en"), chromedp.Flag("disable-component-update", true))
	if os.Geteuid() == 0 { // Chromium will not start as root with its sandbox
		options = append(options, chromedp.NoSandbox)
	}
	allocated, release := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(release)
	ctx, closeTab := chromedp.NewContext(allocated)
	require.NoError(t, chromedp.Do(ctx), "`make test` installs Chromium")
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
	return &browser{t, ctx}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testbed.Patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

func (b *browser) open(url string) { b.t.Helper(); b.do(chromedp.Navigate(url)) }

// until waits for an expression to be true, through any change of page.
func (b *browser) until(format string, args ...any) {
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

func (b *browser) sees(selector, text string) {
	b.t.Helper()
	b.until(`document.querySelector(%q)?.innerText.includes(%q)`, selector, text)
}

// focus goes to a control, as Tab would.
func (b *browser) focus(selector string) {
	b.t.Helper()
	b.until(`(document.querySelector(%[1]q)?.focus(), document.activeElement.matches(%[1]q))`, selector)
}

// press and enter use the keyboard alone.
func (b *browser) press(selector string) { b.t.Helper(); b.enter(selector, "\r") }

func (b *browser) enter(selector, keys string) {
	b.t.Helper()
	b.focus(selector)
	b.do(chromedp.KeyEvent(keys))
}

// set changes a control's value at once, as a pick from a list or a paste does.
func (b *browser) set(selector, value string) {
	b.t.Helper()
	b.focus(selector)
	b.until(`(e => (e.value = %[1]q, e.dispatchEvent(new Event("input", {bubbles: true})), e.value === %[1]q))(document.activeElement)`, value)
}

func id(name string) string { return fmt.Sprintf("[id=%q]", name) }
