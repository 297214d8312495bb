package sheet

import (
	"errors"
	"fmt"
)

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
