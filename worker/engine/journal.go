package engine

import (
	"bytes"
	"context"
	"log/slog"
	"sync"
)

const (
	maxJournalBytes = 64 << 10
	maxLineBytes    = maxJournalBytes / 4
)

// journal keeps the last lines that an attempt has logged.
type journal struct {
	mu    sync.Mutex
	lines []byte
	cut   bool
	fresh bool
}

// logger returns a logger that writes what is at level or above to the journal, and to the process's log.
func (j *journal) logger(process *slog.Logger, level slog.Level, redact func(string) string) *slog.Logger {
	own := redacting{slog.NewTextHandler(j, &slog.HandlerOptions{Level: level}), redact}
	if level > slog.LevelInfo {
		return slog.New(slog.NewMultiHandler(muted{process.Handler(), level}, own))
	}
	return slog.New(slog.NewMultiHandler(process.Handler(), own))
}

// muted drops what is below a level.
type muted struct {
	slog.Handler
	level slog.Level
}

func (h muted) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= h.level && h.Handler.Enabled(ctx, level)
}

func (h muted) WithAttrs(attrs []slog.Attr) slog.Handler {
	return muted{h.Handler.WithAttrs(attrs), h.level}
}

func (h muted) WithGroup(name string) slog.Handler { return muted{h.Handler.WithGroup(name), h.level} }

// Write takes one whole line. It shortens a long one, which would push out all the others.
func (j *journal) Write(line []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines, j.fresh = append(j.lines, line[:min(len(line), maxLineBytes)]...), true
	if len(line) > maxLineBytes {
		j.lines = append(j.lines, "…\n"...)
	}
	for len(j.lines) > maxJournalBytes {
		_, j.lines, _ = bytes.Cut(j.lines, []byte("\n"))
		j.cut = true
	}
	return len(line), nil
}

func (j *journal) text() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.fresh = false
	if j.cut {
		return "(earlier lines were dropped)\n" + string(j.lines)
	}
	return string(j.lines)
}

// news is the text if it has changed since it was last asked for, and otherwise "".
func (j *journal) news() string {
	j.mu.Lock()
	fresh := j.fresh
	j.mu.Unlock()
	if !fresh {
		return ""
	}
	return j.text()
}
