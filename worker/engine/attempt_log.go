package engine

import (
	"bytes"
	"context"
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

// logger returns a logger that writes what is at level or above to the journal, and to the process's log.
func (j *attemptLog) logger(process *slog.Logger, level slog.Level, redact func(string) string) *slog.Logger {
	own := redactingHandler{slog.NewTextHandler(j, &slog.HandlerOptions{Level: level}), redact}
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
func (j *attemptLog) Write(line []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines, j.changed = append(j.lines, line[:min(len(line), maxLineBytes)]...), true
	if len(line) > maxLineBytes {
		j.lines = append(j.lines, "…\n"...)
	}
	for len(j.lines) > maxLogBytes {
		_, j.lines, _ = bytes.Cut(j.lines, []byte("\n"))
		j.truncated = true
	}
	return len(line), nil
}

func (j *attemptLog) text() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.changed = false
	if j.truncated {
		return "(earlier lines were dropped)\n" + string(j.lines)
	}
	return string(j.lines)
}

// textIfChanged is the text if it has changed since it was last asked for, and otherwise "".
func (j *attemptLog) textIfChanged() string {
	j.mu.Lock()
	fresh := j.changed
	j.mu.Unlock()
	if !fresh {
		return ""
	}
	return j.text()
}
