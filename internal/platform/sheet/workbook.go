package sheet

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/sluice/sluice/internal/platform/fault"
)

const (
	rootRelations = "_rels/.rels"
	// The parts that list a workbook's contents are a few kilobytes.
	maxIndexBytes = 16 << 20
)

// workbook is what the sheets of a workbook share.
type workbook struct {
	parts  parts
	sheets []worksheet
	shared sharedStrings
	styles styles

	date1904      bool
	byLibreOffice bool
	// uncalculated is set by programs that write formulas and cannot calculate them.
	uncalculated bool
}

type relations struct {
	List []relation `xml:"Relationship"`
}

type relation struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

// part is the name of the target, for a relation of a part in dir.
func (r relation) part(dir string) string {
	if absolute, ok := strings.CutPrefix(r.Target, "/"); ok {
		return absolute
	}
	return path.Join(dir, r.Target)
}

// first returns the first part of a type, or "".
func (r relations) first(dir, kind string) string {
	for _, relation := range r.List {
		if path.Base(relation.Type) == kind {
			return relation.part(dir)
		}
	}
	return ""
}

// workbookIndex is the part that lists a workbook's sheets.
type workbookIndex struct {
	Version struct {
		Program string `xml:"appName,attr"`
	} `xml:"fileVersion"`
	Properties struct {
		Date1904 string `xml:"date1904,attr"`
	} `xml:"workbookPr"`
	Calculation struct {
		OnLoad    string `xml:"fullCalcOnLoad,attr"`
		Completed string `xml:"calcCompleted,attr"`
	} `xml:"calcPr"`
	Sheets []struct {
		ID    string `xml:"id,attr"`
		Name  string `xml:"name,attr"`
		State string `xml:"state,attr"`
	} `xml:"sheets>sheet"`
}

func isTrue(attribute string) bool { return attribute == "1" || attribute == "true" }

func (r *Reader) openWorkbook(p parts) (err error) {
	r.book = &workbook{parts: p}
	r.closers = append(r.closers, &r.book.shared.text)
	if err := r.book.load(); err != nil {
		return err
	}
	if r.sheet, err = r.book.choose(r.options.Sheet); err != nil {
		return err
	}
	content, err := p.open(r.sheet.part)
	if err != nil {
		return err
	}
	trailer, trailerErr := readTrailer(content)
	_ = content.Close() // it was only read
	r.Date1904, r.leftovers, r.hasMerged = r.book.date1904, r.book.byLibreOffice, len(trailer.merged) > 0
	rows, content, err := r.openRows(r.sheet, trailer)
	if err != nil {
		return err
	}
	rows.trailerErr = trailerErr
	rows.inflation.lookAhead = func() error { return r.checkWholeSheet(trailer) }
	r.rows, r.closers = rows, append(r.closers, content)
	return nil
}

// openRows returns a reader at the start of a sheet, and the part that it reads, which the caller closes.
func (r *Reader) openRows(sheet worksheet, trailer trailer) (*rowReader, io.ReadCloser, error) {
	content, err := r.book.parts.open(sheet.part)
	if err != nil {
		return nil, nil, err
	}
	return &rowReader{
		tokens: newTokens(content), book: r.book, merger: cellMerger{below: trailer.merged},
		uncalculated: r.book.uncalculated || trailer.uncalculated, inflation: inflation{packed: r.file.Size()},
	}, content, nil
}

// load reads all that is not in a sheet.
func (b *workbook) load() (err error) {
	var root, own relations
	if err := b.parts.decode(rootRelations, &root); err != nil {
		return err
	}
	name := root.first("", "officeDocument")
	if path.Ext(name) != ".xml" {
		return fault.Invalid.New("the file is not an .xlsx workbook: save it as one")
	}
	var index workbookIndex
	if err := b.parts.decode(name, &index); err != nil {
		return err
	}
	if len(index.Sheets) == 0 {
		return fault.Invalid.New("the file has no sheet: it is not an .xlsx workbook")
	}
	dir, base := path.Split(name)
	if err := b.parts.decode(path.Join(dir, "_rels", base+".rels"), &own); err != nil {
		return err
	}
	byID := map[string]relation{}
	for _, relation := range own.List {
		byID[relation.ID] = relation
	}
	for i, sheet := range index.Sheets {
		switch relation, found := byID[sheet.ID]; {
		case !found:
			return fault.Invalid.New("the workbook is damaged: it lacks its sheet %q", sheet.Name)
		case path.Base(relation.Type) == "worksheet":
			hidden := sheet.State == "hidden" || sheet.State == "veryHidden"
			b.sheets = append(b.sheets, worksheet{name: sheet.Name, part: relation.part(dir), position: i + 1, hidden: hidden})
		}
	}
	b.date1904, b.byLibreOffice = isTrue(index.Properties.Date1904), index.Version.Program == "Calc"
	b.uncalculated = isTrue(index.Calculation.OnLoad) || !isTrue(cmp.Or(index.Calculation.Completed, "true"))
	if b.styles, err = loadStyles(b.parts, own.first(dir, "styles")); err != nil {
		return err
	}
	return b.shared.load(b.parts, own.first(dir, "sharedStrings"))
}

func (p parts) decode(name string, into any) error {
	content, err := p.open(name)
	if err != nil {
		return err
	}
	defer content.Close()
	text, err := io.ReadAll(io.LimitReader(content, maxIndexBytes)) // to its end, where its checksum is checked
	if err == nil {
		err = xml.Unmarshal(text, into)
	}
	if errors.Is(err, io.EOF) {
		err = errCutOff
	}
	if err != nil {
		return invalid(err, "the workbook's part %s is damaged: %w", name, err)
	}
	return nil
}
