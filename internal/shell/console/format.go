package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"

	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
)

// maxJSONBytes is the most of a task's arguments or of a record that a page shows.
const maxJSONBytes = 20 << 10

var tones = map[string]string{
	"succeeded": "good", "FINISHED": "good", "finished": "good", "ok": "good",
	"partial": "warn", "held": "warn", "ERROR": "warn", "FINISHED_BUT_ERROR": "warn", "interrupted": "warn", "paused": "warn",
	"missed": "warn", "overlap": "warn", "occasion.rejected": "warn", "recovery": "good", "failure": "bad",
	"failed": "bad", "refused": "bad",
	"running": "busy", "RUNNING": "busy",
}

func (c *Console) functions(p *Locale) template.FuncMap {
	tones := map[string]string{}
	for _, section := range c.sections {
		maps.Copy(tones, section.Tones)
	}
	return template.FuncMap{
		"t":       p.Say,
		"word":    func(code any) string { return p.Say(fmt.Sprint(code)) },
		"tone":    func(code any) string { return tones[fmt.Sprint(code)] },
		"n":       func(n any) string { return humanize.Comma(reflect.ValueOf(n).Int()) },
		"list":    func(items ...any) []any { return items },
		"text":    ValueText,
		"size":    FormatBytes,
		"took":    timing.Took,
		"seconds": timing.FormatSeconds,
		"json":    indented,
		"path":    url.PathEscape,
		"linkTo":  c.LinkTo,
		"refPath": RefPath,
		"pageOf":  notice.PageOf,
		"closed": func(window string) bool {
			opens, _ := timing.Hours(window).Span(time.Now())
			return opens.After(time.Now())
		},
		"fitted": truncateToBox,
		"line":   func(text string) string { first, _, _ := strings.Cut(text, "\n"); return first },
		"prefix": func(action string) string { kind, _, _ := strings.Cut(action, "."); return kind },

		"unquoted":   JSONText,
		"properties": JSONFields,
		"has":        slices.Contains[[]string],
		"cut":        func(width int, text string) string { return runewidth.Truncate(text, width, "…") },
		// A task that failed and one that is partial share a status, and people need to tell them apart.
		"standing": func(task *models.Task) string {
			if task.Status == models.FinishedButError {
				return string(task.Outcome)
			}
			return string(task.Status)
		},
	}
}

// ValueText returns a value, or what it points to, as text. It returns "" for a nil pointer.
func ValueText(value any) string {
	if v := reflect.Indirect(reflect.ValueOf(value)); v.IsValid() {
		return fmt.Sprint(v.Interface())
	}
	return ""
}

// FormatBytes writes a number of bytes for people.
func FormatBytes(bytes int64) string { return humanize.IBytes(uint64(max(0, bytes))) }

func indented(value json.RawMessage) string {
	var out bytes.Buffer
	if len(value) > maxJSONBytes || json.Indent(&out, value, "", "  ") != nil {
		return strings.ToValidUTF8(string(value[:min(len(value), maxJSONBytes)]), "") + "…"
	}
	return out.String()
}

// JSONText returns a JSON string's text, and any other JSON value as it is written.
func JSONText(value json.RawMessage) string {
	text := string(value)
	_ = json.Unmarshal(value, &text) // what is no string stays JSON
	return text
}

// LinkTo returns the path of the page about a run's resource. For work without a resource, such as a one-off sync, that is the list of
// its runs.
func (c *Console) LinkTo(ref string) string {
	kind, name, _ := strings.Cut(ref, "/")
	for _, section := range c.sections {
		if link := section.Links[kind]; link != nil && link(name) != "" {
			return link(name)
		}
	}
	if !slices.ContainsFunc(c.Resources.Kinds(), func(known string) bool { return strings.EqualFold(known, kind) }) {
		return "/runs?resource=" + url.QueryEscape(ref)
	}
	return "/resources/" + RefPath(ref)
}

// RefPath escapes kind/name for a URL's path.
func RefPath(ref string) string { return strings.Replace(url.PathEscape(ref), "%2F", "/", 1) }

// JSONFields returns the fields of a JSON object. Any other value has none.
func JSONFields(object json.RawMessage) map[string]json.RawMessage {
	found := map[string]json.RawMessage{}
	if string(object) != "null" {
		_ = json.Unmarshal(object, &found) // what is no object has none
	}
	return found
}
