package sheet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/zip"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/spool"
)

// parts are the files in a workbook, by their names in lower case, since the format ignores case.
type parts map[string]*zip.File

func (p parts) has(name string) bool { return p[strings.ToLower(name)] != nil }

func (p parts) open(name string) (io.ReadCloser, error) {
	part := p[strings.ToLower(name)]
	if part == nil {
		return nil, fault.Invalid.New("the workbook lacks its part %s", name)
	}
	return inflate(part)
}

func inflate(member *zip.File) (io.ReadCloser, error) {
	if member.Flags&1 != 0 {
		return nil, fault.Invalid.New("%s is encrypted: zip it without a password", member.Name)
	}
	content, err := member.Open()
	if err != nil {
		return nil, invalid(err, "%s is damaged: %w", member.Name, err)
	}
	return content, nil
}

func extension(name string) string { return strings.ToLower(path.Ext(name)) }

func (r *Reader) open(file spool.File) error {
	head := headOf(file)
	if promised := extension(r.options.Name); promised != ".zip" && promised != ".xlsx" && !isZip(head) && !isCompound(head) {
		return r.openDelimited(spool.Reader(file))
	}
	outer, err := openZip(file, "the file", file.Size())
	if err != nil {
		return err
	}
	if found := partsOf(outer); found[rootRelations] != nil {
		return r.openWorkbook(found)
	}
	member, err := onlyTable(outer)
	if err != nil {
		return err
	}
	content, err := inflate(member)
	if err != nil {
		return err
	}
	if r.closers = append(r.closers, content); extension(member.Name) != ".xlsx" {
		return r.openDelimited(content)
	}
	inflated, err := spool.From(content, int64(member.UncompressedSize64)) //nolint:gosec // openZip bounds it
	if err != nil {
		return invalid(err, "%s is corrupt in the zip (%w): fetch or export it again", member.Name, err)
	}
	r.closers = append(r.closers, inflated)
	inner, err := openZip(inflated, member.Name, file.Size())
	if err != nil {
		return err
	}
	return r.openWorkbook(partsOf(inner))
}

func headOf(file spool.File) []byte {
	head := make([]byte, 64)
	n, _ := file.ReadAt(head, 0) // a short file is told by what there is of it
	return head[:n]
}

func isZip(head []byte) bool {
	return bytes.HasPrefix(head, []byte("PK\x03\x04")) || bytes.HasPrefix(head, []byte("PK\x05\x06"))
}

func isCompound(head []byte) bool { return bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0")) }

// openZip opens a zip, and refuses a zip bomb. packed is the size of the outermost file, which the limits are relative to.
func openZip(file spool.File, name string, packed int64) (*zip.Reader, error) {
	opened, err := zip.NewReader(file, file.Size())
	if err == nil {
		return opened, checkInflated(opened, name, packed)
	}
	switch head := headOf(file); {
	case len(head) == 0:
		return nil, fault.Invalid.New("%s is empty", name)
	case isZip(head):
		return nil, invalid(err, "%s is a corrupt or cut-off zip (%w): fetch or export it again", name, err)
	case isCompound(head):
		return nil, fault.Invalid.New("%s is an old .xls workbook, or has a password: save it as .xlsx without one", name)
	case bytes.HasPrefix(head, []byte("version https://git-lfs")):
		return nil, fault.Invalid.New("%s is a Git LFS pointer, not the archive: sync a folder with the files checked out", name)
	default:
		return nil, fault.Invalid.New("%s is not a zip or an .xlsx workbook: if it is text, name it .csv", name)
	}
}

// checkInflated refuses a zip that inflates too far. It can trust the stated sizes, since the zip reader fails on longer content.
func checkInflated(opened *zip.Reader, name string, packed int64) error {
	var total float64 // since crafted sizes could overflow an integer
	for _, member := range opened.File {
		total += float64(member.UncompressedSize64)
	}
	if err := checkInflation(total, packed); err != nil {
		return fault.Invalid.New("%s inflates to %.0f bytes, %w", name, total, err)
	}
	return nil
}

func partsOf(book *zip.Reader) parts {
	found := parts{}
	for _, part := range book.File {
		found[strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))] = part
	}
	return found
}

func onlyTable(outer *zip.Reader) (*zip.File, error) {
	var found []*zip.File
	for _, member := range outer.File {
		// macOS adds ._NAME for each file, and Excel keeps ~$NAME beside one that is open.
		name := path.Base(strings.ReplaceAll(member.Name, `\`, "/"))
		if slices.Contains([]string{".xlsx", ".csv", ".tsv"}, extension(name)) && !strings.HasPrefix(name, "._") && !strings.HasPrefix(name, "~$") {
			found = append(found, member)
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return nil, fault.Invalid.New("the zip holds %d tables (%s, %s): put one in each zip", len(found), found[0].Name, found[1].Name)
	case partsOf(outer).has("content.xml"):
		return nil, fault.Invalid.New("the file is an OpenDocument (.ods): save it as .xlsx or .csv")
	}
	return nil, fault.Invalid.New("the zip holds no .xlsx or .csv")
}

// Above ratioAppliesAboveBytes, a file may inflate by at most maxInflationRatio. Real files stay under 50, and a run of one byte
// reaches 1,000.
const ratioAppliesAboveBytes, maxInflationRatio = 1 << 30, 200

var (
	errInflatedSize  = errors.New("over the limit of 4 GiB: split it into parts")
	errInflatedRatio = fmt.Errorf("over the limit of %d times its size", maxInflationRatio)
)

// checkInflation guards against zip bombs: it refuses inflated bytes that are too many for a file of packed bytes.
func checkInflation(inflated float64, packed int64) error {
	switch {
	case inflated > MaxInflatedBytes:
		return errInflatedSize
	case inflated > ratioAppliesAboveBytes && inflated > maxInflationRatio*float64(packed):
		return errInflatedRatio
	}
	return nil
}

// inflation counts the bytes of a sheet's cells. They can be far more than the zip states, because any number of cells
// may show one shared text, merged cell or number format.
type inflation struct {
	packed, inflated int64
	// lookAhead, if set, checks the whole sheet. It is called once the cells pass maxInflationRatio, so that a small file is
	// refused before its reader has stored a gigabyte of it. Other files are spared that second pass.
	lookAhead func() error
}

// add counts the bytes of a row.
func (i *inflation) add(bytes int) error {
	i.inflated += int64(bytes)
	if err := checkInflation(float64(i.inflated), i.packed); err != nil {
		return fmt.Errorf("with each repeated text counted, its cells are %w", err)
	}
	if lookAhead := i.lookAhead; lookAhead != nil && i.inflated > maxInflationRatio*i.packed {
		i.lookAhead = nil
		return lookAhead()
	}
	return nil
}

// checkWholeSheet reads the sheet from its start, and returns an error if it inflates past a limit. It leaves other errors to
// the reader of the rows, which can say where they are.
func (r *Reader) checkWholeSheet(trailer trailer) error {
	rows, content, err := r.openRows(r.sheet, trailer)
	if err != nil {
		return err
	}
	defer content.Close()
	for err == nil {
		_, err = rows.next()
	}
	if errors.Is(err, errInflatedSize) || errors.Is(err, errInflatedRatio) {
		return err
	}
	return nil
}
