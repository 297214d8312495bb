package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/lmittmann/tint"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/sluice/sluice/internal/platform/settings"
	"github.com/sluice/sluice/models"
)

// Terminal is the standard streams of a command.
type Terminal struct {
	Stdin  io.Reader
	Stdout io.Writer
	Stderr *errorStream

	env map[string]string
}

// NewTerminal returns a terminal that follows TERM and NO_COLOR in env.
func NewTerminal(stdin io.Reader, stdout, stderr io.Writer, env map[string]string) *Terminal {
	return &Terminal{Stdin: stdin, Stdout: stdout, Stderr: &errorStream{out: stderr}, env: env}
}

// interactive reports whether a person is at the other end of a stream.
func (t *Terminal) interactive(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && t.env["TERM"] != "dumb"
}

func (t *Terminal) colourful(stream io.Writer) bool {
	return t.interactive(stream) && t.env["NO_COLOR"] == ""
}

// errorStream is standard error. While it shows a progress bar, lines go above the bar.
type errorStream struct {
	out      io.Writer
	mu       sync.Mutex
	progress *mpb.Progress
}

func (t *errorStream) Write(line []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.progress != nil {
		return t.progress.Write(line)
	}
	return t.out.Write(line)
}

// progressBar shows a run's progress until done is called, if standard error is a terminal.
func (a *App) progressBar(title string) (update func(*models.Run), done func()) {
	t := a.Stderr
	if !a.interactive(t.out) {
		return func(*models.Run) {}, func() {}
	}
	var latest struct {
		sync.Mutex
		text string
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.progress = mpb.New(mpb.WithOutput(t.out), mpb.WithRefreshRate(100*time.Millisecond))
	bar := t.progress.New(0, mpb.BarStyle().Lbound("").Filler("━").Tip("╸").Padding("┄").Rbound(""), mpb.BarWidth(32),
		mpb.PrependDecorators(decor.Name(Truncate(OneLine(title), 40))),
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

// Note prints a line on standard error, for what is not the result.
func (a *App) Note(format string, args ...any) {
	fmt.Fprintln(a.Stderr, printable(fmt.Sprintf(format, args...)))
}

// Logger returns a logger that writes to standard error, and hides secrets.
func (t *Terminal) Logger(s settings.Settings) *slog.Logger {
	redact := s.Secrets.Redactor()
	hide := func(_ []string, attr slog.Attr) slog.Attr {
		if kind := attr.Value.Kind(); kind == slog.KindString || kind == slog.KindAny {
			if text := attr.Value.String(); printable(redact(text)) != text {
				attr.Value = slog.StringValue(printable(redact(text)))
			}
		}
		return attr
	}
	if s.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(t.Stderr, &slog.HandlerOptions{Level: s.LogLevel, ReplaceAttr: hide}))
	}
	return slog.New(tint.NewTextHandler(t.Stderr, &tint.Options{
		Level: s.LogLevel, ReplaceAttr: hide, TimeFormat: time.DateTime, NoColor: !t.colourful(t.Stderr.out),
	}))
}

func (a *App) warn(about string, warnings []string) {
	for _, warning := range warnings {
		a.Note("warning: %s: %s", about, warning)
	}
}

// Preview shows what a command is about to do. With --json it goes to standard error, since the result has standard output.
func (a *App) Preview(draw func(*Page)) error {
	p := a.newPage(a.Stdout)
	if a.JSON {
		p = a.newPage(a.Stderr)
	}
	draw(p)
	p.Line()
	return p.out.Flush()
}

// Confirm asks a yes-or-no question. The end of the input and an interrupt both mean no.
func (a *App) Confirm(ctx context.Context, question string) bool {
	fmt.Fprint(a.Stderr, question+" [y/N] ")
	answer := make(chan string, 1)
	go func() {
		typed, _ := bufio.NewReader(a.Stdin).ReadString('\n') // what came before an error is the answer
		answer <- strings.ToLower(strings.TrimSpace(typed))
	}()
	select {
	case typed := <-answer:
		if !a.interactive(a.Stdin) {
			fmt.Fprintln(a.Stderr)
		}
		return slices.Contains([]string{"y", "yes"}, typed)
	case <-ctx.Done():
		return false
	}
}
