package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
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
	p := a.newPage(a.Stdout)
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

// Page prints a result for people. It replaces control characters in users' text, which a terminal would act on.
type Page struct {
	out      *bufio.Writer
	colours  Colours        // nil for none
	location *time.Location // of its times
}

// Status is a cell that is printed in the colour of its status.
type Status string

// Duration is a cell that holds a length of time. It is aligned to the right, as a number is.
type Duration string

// Colour is the code of a colour on a terminal.
type Colour int

// The colours.
const Faint, Red, Green, Yellow, Cyan Colour = 2, 31, 32, 33, 36

// Colours says which colour each status has.
type Colours map[Status]Colour

var coreColours = Colours{
	"succeeded": Green, "FINISHED": Green, "finished": Green, "ok": Green, "created": Green, "updated": Green, "resumed": Green,
	"partial": Yellow, "ERROR": Yellow, "FINISHED_BUT_ERROR": Yellow, "warning": Yellow, "paused": Yellow, "interrupted": Yellow, "held": Yellow,
	"failed": Red, "refused": Red, "deleted": Red, "running": Cyan, "RUNNING": Cyan,
}

// AddColours gives colours to a feature's statuses.
func (a *App) AddColours(colours Colours) { maps.Copy(a.colours, colours) }

// newPage returns a page that has colours if a person reads the stream.
func (a *App) newPage(stream io.Writer) *Page {
	p := &Page{out: bufio.NewWriter(stream), location: a.location}
	if a.colourful(stream) {
		p.colours = a.colours
	}
	return p
}

func (p *Page) paint(colour Colour, text string) string {
	if p.colours == nil || colour == 0 {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", colour, text)
}

// Text prints several lines, each after an indent.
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
		fmt.Fprintf(p.out, "  %s %s\n", p.paint(Faint, runewidth.FillRight(label, 9)), p.paint(colour, text))
	}
}

// Table prints aligned columns, also for wide characters such as Chinese. header has one word for each column, or is empty.
func (p *Page) Table(header string, rows [][]any) { p.Columns(strings.Fields(header), rows) }

// Columns is Table for titles that may have spaces.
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
	draw := func(at func(int) (string, Colour)) {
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
		draw(func(i int) (string, Colour) { return titles[i], Faint })
	}
	for _, row := range rows {
		draw(func(i int) (string, Colour) {
			text, colour, _ := p.cell(row[i])
			return text, colour
		})
	}
}

func (p *Page) cell(value any) (text string, colour Colour, number bool) {
	switch v := value.(type) {
	case Status:
		return string(v), p.colours[v], false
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

// printable replaces the characters that a terminal would act on, except line breaks and tabs.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// OneLine returns text on one line, without control characters.
func OneLine(text string) string {
	return printable(strings.NewReplacer("\r\n", " ", "\n", " ", "\t", " ").Replace(text))
}

// Truncate shortens text to a width in columns, and ends it with an ellipsis if it was longer.
func Truncate(text string, width int) string { return runewidth.Truncate(text, width, "…") }
