package sheet

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/platform/fault"
)

// worksheet is a sheet of cells. A workbook's chart sheets are not among them.
type worksheet struct {
	name, part string
	position   int // among all of the workbook's sheets, from 1
	hidden     bool
}

func (w worksheet) String() string {
	if w.hidden {
		return strconv.Quote(w.name) + " (hidden)"
	}
	return strconv.Quote(w.name)
}

// listSheets names the first few sheets.
func listSheets(sheets []worksheet) string {
	const most = 20
	var names []string
	for _, sheet := range sheets[:min(len(sheets), most)] {
		names = append(names, sheet.String())
	}
	if len(sheets) > most {
		names = append(names, "and "+strconv.Itoa(len(sheets)-most)+" more")
	}
	return strings.Join(names, ", ")
}

// choose returns the sheet of that name in any letter case, or for "" the first that is visible.
func (b *workbook) choose(name string) (worksheet, error) {
	at := slices.IndexFunc(b.sheets, func(sheet worksheet) bool {
		return name == "" && !sheet.hidden || name != "" && strings.EqualFold(strings.TrimSpace(sheet.name), strings.TrimSpace(name))
	})
	switch {
	case at >= 0:
		return b.sheets[at], nil
	case len(b.sheets) == 0:
		return worksheet{}, fault.Invalid.New("the workbook has no sheet of cells, only charts or macros")
	case name == "":
		return worksheet{}, fault.Invalid.New("the workbook has no visible sheet of cells: name one of %s with --sheet", listSheets(b.sheets))
	}
	return worksheet{}, fault.Invalid.New("the workbook has no sheet of cells named %q: it has %s", name, listSheets(b.sheets))
}

// SheetPosition is the position, from 1, of the sheet that is read. It is 0 for text, and for the sheet that is read
// when none is named.
func (r *Reader) SheetPosition() int {
	if r.book == nil {
		return 0
	}
	if first, err := r.book.choose(""); err == nil && first == r.sheet {
		return 0
	}
	return r.sheet.position
}

// OtherSheets names the sheets that hold a table and are not read, or returns "". It reads only their first rows.
func (r *Reader) OtherSheets() string {
	if r.book == nil {
		return ""
	}
	var others []worksheet
	seen := map[string]bool{r.sheet.part: true}
	for _, sheet := range r.book.sheets {
		if !seen[sheet.part] && r.holdsTable(sheet) {
			others = append(others, sheet)
		}
		seen[sheet.part] = true
	}
	return listSheets(others)
}

// holdsTable reports whether a sheet has a header and rows. A sheet that cannot be read counts too, since it may.
func (r *Reader) holdsTable(sheet worksheet) bool {
	rows, content, err := r.openRows(sheet, trailer{})
	if err != nil {
		return true
	}
	defer content.Close()
	trial := &Reader{options: r.options, rows: rows}
	head, best := trial.readHead()
	if trial.failed() {
		return true
	}
	if len(head) == 0 || trial.knownHeaders(head[best]) < r.options.MinHeaders {
		return false
	}
	if best < len(head)-1 || r.options.MinHeaders == 0 {
		return true
	}
	_, _ = trial.read() // the header may be all that has been read
	return trial.err == nil || trial.failed()
}
