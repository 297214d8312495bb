package cli

import (
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/lmittmann/tint"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/sluice/sluice/models"
)

func interactive(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func colourful(file *os.File) bool { return interactive(file) && os.Getenv("NO_COLOR") == "" }

// terminal is standard error. While it shows a progress bar, lines go above the bar.
type terminal struct {
	mu       sync.Mutex
	progress *mpb.Progress
}

func (t *terminal) Write(line []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.progress != nil {
		return t.progress.Write(line)
	}
	return os.Stderr.Write(line)
}

// bar shows a run's progress, where there is someone to see it, until done is called.
func (t *terminal) bar(title string) (update func(*models.Run), done func()) {
	if !interactive(os.Stderr) {
		return func(*models.Run) {}, func() {}
	}
	var latest struct {
		sync.Mutex
		text string
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.progress = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithRefreshRate(100*time.Millisecond))
	bar := t.progress.New(0, mpb.BarStyle().Lbound("").Filler("━").Tip("╸").Padding("┄").Rbound(""), mpb.BarWidth(32),
		mpb.PrependDecorators(decor.Name(clip(line(title), 40))),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string {
			latest.Lock()
			defer latest.Unlock()
			return latest.text
		}), decor.Elapsed(decor.ET_STYLE_GO, decor.WCSyncSpace)))
	update = func(run *models.Run) {
		ended := run.Tasks.Ended()
		bar.SetTotal(int64(run.Tasks.Total), false)
		bar.SetCurrent(int64(ended))
		latest.Lock()
		defer latest.Unlock()
		latest.text = fmt.Sprintf("%d/%d tasks", ended, run.Tasks.Total)
		if read := run.Counters["read"]; read > 0 {
			latest.text += ", " + humanize.Comma(read) + " rows"
		} else if delivered := run.Counters["delivered"]; delivered > 0 {
			latest.text += ", " + humanize.Comma(delivered) + " delivered"
		}
	}
	return update, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		bar.Abort(true)
		t.progress.Wait()
		t.progress = nil
	}
}

// note tells the person something that is not the result.
func (a *app) note(format string, args ...any) {
	fmt.Fprintln(a.stderr, printable(fmt.Sprintf(format, args...)))
}

func (a *app) logger() *slog.Logger {
	redact := a.settings.Secrets.Redactor()
	hide := func(_ []string, attr slog.Attr) slog.Attr {
		if kind := attr.Value.Kind(); kind == slog.KindString || kind == slog.KindAny {
			if text := attr.Value.String(); printable(redact(text)) != text {
				attr.Value = slog.StringValue(printable(redact(text)))
			}
		}
		return attr
	}
	if a.settings.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(a.stderr, &slog.HandlerOptions{Level: a.settings.LogLevel, ReplaceAttr: hide}))
	}
	return slog.New(tint.NewTextHandler(a.stderr, &tint.Options{
		Level: a.settings.LogLevel, ReplaceAttr: hide, TimeFormat: time.DateTime, NoColor: !colourful(os.Stderr),
	}))
}
