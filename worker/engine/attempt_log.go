package engine

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"sync"
)

const (
	maxLogBytes  = 64 << 10
	maxLineBytes = maxLogBytes / 4
)

// attemptLog keeps the last lines that an attempt has logged.
type attemptLog struct {
	mu        sync.Mutex
	lines     []byte
	truncated bool
	changed   bool
}

// logger returns a logger that writes records at level or above both to the attempt's log and to the process's.
func (l *attemptLog) logger(process *slog.Logger, level slog.Level, redact func(string) string) *slog.Logger {
	own := redactingHandler{slog.NewTextHandler(l, &slog.HandlerOptions{Level: level}), redact}
	if level > slog.LevelInfo {
		return slog.New(slog.NewMultiHandler(minLevelHandler{process.Handler(), level}, own))
	}
	return slog.New(slog.NewMultiHandler(process.Handler(), own))
}

// minLevelHandler drops what is below a level.
type minLevelHandler struct {
	slog.Handler
	level slog.Level
}

func (h minLevelHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= h.level && h.Handler.Enabled(ctx, level)
}

func (h minLevelHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return minLevelHandler{h.Handler.WithAttrs(attrs), h.level}
}

func (h minLevelHandler) WithGroup(name string) slog.Handler {
	return minLevelHandler{h.Handler.WithGroup(name), h.level}
}

// Write takes one whole line. It shortens a long one, which would push out all the others.
func (l *attemptLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines, l.changed = append(l.lines, line[:min(len(line), maxLineBytes)]...), true
	if len(line) > maxLineBytes {
		l.lines = append(l.lines, "…\n"...)
	}
	for len(l.lines) > maxLogBytes {
		_, l.lines, _ = bytes.Cut(l.lines, []byte("\n"))
		l.truncated = true
	}
	return len(line), nil
}

func (l *attemptLog) text() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.changed = false
	if l.truncated {
		return "(earlier lines were dropped)\n" + string(l.lines)
	}
	return string(l.lines)
}

// textIfChanged returns the text if it has changed since it was last read, and otherwise "".
func (l *attemptLog) textIfChanged() string {
	l.mu.Lock()
	fresh := l.changed
	l.mu.Unlock()
	if !fresh {
		return ""
	}
	return l.text()
}

// RedactingLogger returns a logger that passes every message and value through redact before it writes them to log.
func RedactingLogger(log *slog.Logger, redact func(string) string) *slog.Logger {
	return slog.New(redactingHandler{log.Handler(), redact})
}

// redactingHandler hides secrets before a log's format has quoted them, after which they might not be recognised.
type redactingHandler struct {
	slog.Handler
	redact func(string) string
}

func (h redactingHandler) Handle(ctx context.Context, record slog.Record) error {
	clean := slog.NewRecord(record.Time, record.Level, h.redact(record.Message), record.PC)
	record.Attrs(func(attr slog.Attr) bool {
		clean.AddAttrs(h.attr(attr))
		return true
	})
	return h.Handler.Handle(ctx, clean)
}

func (h redactingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return redactingHandler{h.Handler.WithAttrs(h.attrs(attrs)), h.redact}
}

func (h redactingHandler) WithGroup(name string) slog.Handler {
	return redactingHandler{h.Handler.WithGroup(name), h.redact}
}

func (h redactingHandler) attrs(attrs []slog.Attr) []slog.Attr {
	clean := make([]slog.Attr, len(attrs))
	for i, attr := range attrs {
		clean[i] = h.attr(attr)
	}
	return clean
}

func (h redactingHandler) attr(attr slog.Attr) slog.Attr {
	var text string
	switch value := attr.Value.Resolve().Any().(type) {
	case string:
		text = value
	case []slog.Attr:
		return slog.GroupAttrs(attr.Key, h.attrs(value)...)
	case []byte:
		text = string(value)
	default:
		text = fmt.Sprintf("%+v", value)
	}
	if clean := h.redact(text); clean != text {
		return slog.String(attr.Key, clean)
	}
	return attr
}
