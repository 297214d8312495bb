package engine

import (
	"context"
	"fmt"
	"log/slog"
)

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
