package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"html/template"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/internal/core/work"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/readable"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
)

// The most of a task's arguments or of a record that a page shows.
const maxJSONBytes = 20 << 10

var tones = map[string]string{
	"succeeded": "good", "FINISHED": "good", "finished": "good", "merged": "good", "delivered": "good", "ok": "good",
	"partial": "warn", "held": "warn", "ERROR": "warn", "FINISHED_BUT_ERROR": "warn", "interrupted": "warn", "attempted": "warn", "paused": "warn",
	"missed": "warn", "overlap": "warn", "occasion.rejected": "warn", "recovery": "good", "failure": "bad",
	"failed": "bad", "unreadable": "bad", "refused": "bad",
	"running": "busy", "RUNNING": "busy", "merging": "busy", "retracting": "busy",
	"copying": "busy", "copied": "good", "following": "good", "stopped": "bad", "online": "good", "expired": "bad",
	"stage.starting": "busy", "stage.running": "busy", "stage.receiving": "busy", "stage.failed": "bad",
	"stage.extracted": "warn", "stage.reviewing": "warn", "stage.published": "good",
	"candidate.approved": "good", "candidate.rejected": "bad", "candidate.merged": "busy", "mention.invalid": "bad",
	"change.added": "good", "change.updated": "busy", "change.removed": "bad",
	"sync.SYNCED": "good", "sync.PENDING": "busy", "sync.SYNCING": "busy", "sync.FAILED": "bad",
}

func (p *pages) functions() template.FuncMap {
	return template.FuncMap{
		"t":       p.say,
		"word":    func(code any) string { return p.say(fmt.Sprint(code)) },
		"tone":    func(code any) string { return tones[fmt.Sprint(code)] },
		"n":       func(n any) string { return humanize.Comma(reflect.ValueOf(n).Int()) },
		"list":    func(items ...any) []any { return items },
		"label":   p.label,
		"text":    text,
		"size":    size,
		"took":    readable.Took,
		"seconds": readable.Seconds,
		"json":    indented,
		"path":    url.PathEscape,
		"linkTo":  linkTo,
		"refPath": refPath,
		"pageOf":  notice.PageOf,
		"last":    func(entries []work.LogEntry) work.LogEntry { return entries[len(entries)-1] },
		"closed": func(window string) bool {
			opens, _ := timing.Hours(window).Span(time.Now())
			return opens.After(time.Now())
		},
		"fitted":  fitted,
		"isFile":  func(uri string) bool { return !strings.Contains(uri, "@system-") },
		"line":    func(text string) string { first, _, _ := strings.Cut(text, "\n"); return first },
		"prefix":  func(action string) string { kind, _, _ := strings.Cut(action, "."); return kind },
		"trimmed": func(n *json.Number) string { return strings.TrimSuffix(text(n), ".00") },

		"stage":          stage,
		"extractionName": extractionName,
		"extractionOf":   extractionOf,
		"hue":            hue,
		"unquoted":       unquoted,
		"properties":     members,
		"has":            slices.Contains[[]string],
		"cut":            func(width int, text string) string { return runewidth.Truncate(text, width, "…") },
		// A task that failed and one that is partial share a status, and people need to tell them apart.
		"standing": func(task *models.Task) string {
			if task.Status == models.FinishedButError {
				return string(task.Outcome)
			}
			return string(task.Status)
		},
	}
}

// text is "" for a nil pointer.
func text(value any) string {
	if v := reflect.Indirect(reflect.ValueOf(value)); v.IsValid() {
		return fmt.Sprint(v.Interface())
	}
	return ""
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(0, bytes))) }

func indented(value json.RawMessage) string {
	var out bytes.Buffer
	if len(value) > maxJSONBytes || json.Indent(&out, value, "", "  ") != nil {
		return strings.ToValidUTF8(string(value[:min(len(value), maxJSONBytes)]), "") + "…"
	}
	return out.String()
}

// unquoted is a JSON string's text, and any other value as it is written.
func unquoted(value json.RawMessage) string {
	text := string(value)
	_ = json.Unmarshal(value, &text) // what is no string stays JSON
	return text
}

// extractionOf is the id of the extraction that an audit entry is about, or "".
func extractionOf(entry models.AuditEntry) string {
	if id, ok := strings.CutPrefix(entry.Target, extraction.AuditTarget("")); ok {
		return id
	}
	return ""
}

// linkTo is the page of what a run ran. Work without a resource has only its runs.
func linkTo(ref string) string {
	switch kind, name, _ := strings.Cut(ref, "/"); kind {
	case "audience":
		return "/audiences/" + url.PathEscape(name)
	case "pipeline":
		return "/pipelines/" + url.PathEscape(name)
	case "graph":
		// The user, who is of the default tenant, has no page for another's graph.
		if tenant, _, _ := strings.Cut(name, "/"); tenant == access.DefaultTenant {
			return "/graph/nodes"
		}
		fallthrough
	case "sync", "import", "merge", "retract", "enqueue":
		return "/runs?resource=" + url.QueryEscape(ref)
	default:
		return "/resources/" + refPath(ref)
	}
}

// refPath is kind/name in a path.
func refPath(ref string) string { return strings.Replace(url.PathEscape(ref), "%2F", "/", 1) }

// label names a field of a built-in dataset or of a record type, in Chinese by the header that files have for it.
func (p *pages) label(of, field string) string {
	t := dataset.RecordType(of)
	if named, err := record.Named(of); err == nil {
		t = named
	}
	if t == nil || p.language != chinese {
		return field
	}
	for _, column := range t.Columns {
		if column.Name == field {
			return column.Label()
		}
	}
	return cmp.Or(map[string]string{"tags": p.say("Tags"), "company_tags": p.say("company_tag")}[field], field)
}
