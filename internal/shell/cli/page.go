package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"

	"github.com/sluice/sluice/internal/platform/zone"
)

// Show prints a command's result: value with --json, and otherwise what draw puts on a page.
func (a *App) Show(value any, draw func(*Page)) error {
	a.Shown = true
	if a.JSON {
		return jsonEncoder(a.Stdout, "").Encode(value)
	}
	p := &Page{out: bufio.NewWriter(a.Stdout), colours: a.colourful(a.Stdout), location: a.location}
	draw(p)
	return p.out.Flush()
}

const jsonIndent = "  "

// jsonEncoder writes the JSON of results. Each line of a value but its first begins with prefix.
func jsonEncoder(to io.Writer, prefix string) *json.Encoder {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(prefix, jsonIndent)
	return encoder
}

// Page is a result as people read it. Text from users passes through printable, so it cannot steer the terminal.
type Page struct {
	out      *bufio.Writer
	colours  bool
	location *time.Location // of its times
}

// Status is a cell that has a colour of its own, such as a status.
type Status string

// Duration is a cell that holds one of time, and lines up as a number does.
type Duration string

var colours = map[Status]int{
	"succeeded": green, "FINISHED": green, "merged": green, "ok": green, "created": green, "updated": green, "resumed": green, "finished": green, "delivered": green,
	"following": green, "copied": green, "online": green,
	"partial": yellow, "ERROR": yellow, "FINISHED_BUT_ERROR": yellow, "warning": yellow, "paused": yellow, "interrupted": yellow, "held": yellow, "attempted": yellow,
	"failed": red, "stopped": red, "unreadable": red, "refused": red, "deleted": red,
	"running": cyan, "copying": cyan, "RUNNING": cyan, "merging": cyan, "retracting": cyan,
	"lost": faint, "replaced": faint, "retracted": faint, "offline": faint,
}

const faint, red, green, yellow, cyan = 2, 31, 32, 33, 36

func (p *Page) paint(colour int, text string) string {
	if !p.colours || colour == 0 {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", colour, text)
}

// Text prints lines, each behind an indent.
func (p *Page) Text(indent, text string) {
	for each := range strings.Lines(printable(text)) {
		fmt.Fprintln(p.out, strings.TrimRight(indent+each, " \n"))
	}
}

// Line prints cells as one line.
func (p *Page) Line(cells ...any) {
	words := make([]string, len(cells))
	for i, value := range cells {
		text, colour, _ := p.cell(value)
		words[i] = p.paint(colour, text)
	}
	fmt.Fprintln(p.out, strings.Join(words, " "))
}

// Field prints a label and its value, unless that is empty.
func (p *Page) Field(label string, value any) {
	if text, colour, _ := p.cell(value); text != "" {
		fmt.Fprintf(p.out, "  %s %s\n", p.paint(faint, runewidth.FillRight(label, 9)), p.paint(colour, text))
	}
}

// Table prints columns that line up, in Chinese too. header has a word for each, and may be empty.
func (p *Page) Table(header string, rows [][]any) { p.Columns(strings.Fields(header), rows) }

func (p *Page) Columns(titles []string, rows [][]any) {
	if len(rows) == 0 {
		return
	}
	widths, numeric := make([]int, len(rows[0])), make([]bool, len(rows[0]))
	for i, title := range titles {
		widths[i] = runewidth.StringWidth(title)
	}
	for _, row := range rows {
		for i, value := range row {
			text, _, number := p.cell(value)
			widths[i], numeric[i] = max(widths[i], runewidth.StringWidth(text)), number
		}
	}
	draw := func(at func(int) (string, int)) {
		var drawn strings.Builder
		for i, width := range widths {
			text, colour := at(i)
			gap := strings.Repeat(" ", width-runewidth.StringWidth(text))
			if numeric[i] {
				drawn.WriteString(gap + p.paint(colour, text) + "  ")
			} else {
				drawn.WriteString(p.paint(colour, text) + gap + "  ")
			}
		}
		fmt.Fprintln(p.out, strings.TrimRight(drawn.String(), " "))
	}
	if len(titles) > 0 {
		draw(func(i int) (string, int) { return titles[i], faint })
	}
	for _, row := range rows {
		draw(func(i int) (string, int) {
			text, colour, _ := p.cell(row[i])
			return text, colour
		})
	}
}

func (p *Page) cell(value any) (text string, colour int, number bool) {
	switch v := value.(type) {
	case Status:
		return string(v), colours[v], false
	case int:
		return humanize.Comma(int64(v)), 0, true
	case int64:
		return humanize.Comma(v), 0, true
	case Duration:
		return string(v), 0, true
	case time.Time:
		if v.IsZero() {
			return "", 0, false
		}
		return v.In(cmp.Or(p.location, time.UTC)).Format(zone.Layout), 0, false
	default:
		return OneLine(fmt.Sprint(v)), 0, false
	}
}

// printable replaces the characters that a terminal would act on, but for line breaks and tabs.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func OneLine(text string) string {
	return printable(strings.NewReplacer("\r\n", " ", "\n", " ", "\t", " ").Replace(text))
}

func Truncate(text string, width int) string { return runewidth.Truncate(text, width, "…") }
