package calendar

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/scheduler/schedule"
)

type column int

const (
	dateColumn column = iota + 1
	offColumn
	nameColumn
)

var headers = map[string]column{
	"date": dateColumn, "dates": dateColumn, "day": dateColumn, "日期": dateColumn,
	"isoffday": offColumn, "offday": offColumn, "dayoff": offColumn, "off": offColumn, "是否休息": offColumn, "是否放假": offColumn, "休息": offColumn,
	"name": nameColumn, "holiday": nameColumn, "名称": nameColumn, "节日": nameColumn,
}

var offWords = map[string]bool{
	"true": true, "1": true, "yes": true, "y": true, "是": true, "休": true, "wahr": true,
	"false": false, "0": false, "no": false, "n": false, "否": false, "班": false, "falsch": false,
}

func columnOf(header []byte) column {
	return headers[strings.NewReplacer(" ", "", "_", "", "-", "").Replace(strings.ToLower(string(header)))]
}

// readSheet reads a table with a column of dates. Without a header for that column, it reads a plain list of days off.
func readSheet(file File) (y fileDays, err error) {
	reader, err := sheet.Open(bytes.NewReader(file.Content), sheet.Options{
		Name: file.Name, Encoding: file.Encoding, Sheet: file.Sheet, IsHeader: func(cell []byte) bool { return columnOf(cell) != 0 },
	})
	if err != nil {
		return y, err
	}
	defer reader.Close()
	y.Days, err = readDays(reader, file.Conventions(reader, time.UTC))
	if y.otherSheets = reader.OtherSheets(); err != nil && y.otherSheets != "" {
		err = fmt.Errorf("%w; --sheet reads another of its sheets: %s", err, y.otherSheets)
	}
	return y, err
}

func readDays(reader *sheet.Reader, conventions cells.Conventions) (days []schedule.Day, err error) {
	row, _, err := reader.Header()
	if err != nil {
		return nil, err
	}
	t := table{conventions: conventions, off: map[timing.Date]bool{}}
	headed, err := t.readHeader(row)
	if headed && err == nil {
		row, err = reader.Next()
	}
	for ; err == nil; row, err = reader.Next() {
		day, err := t.day(row)
		if err := conventions.Err(); err != nil {
			return nil, err
		}
		if err != nil {
			return nil, fmt.Errorf("row %d: %w", row.Number, err)
		}
		if days = append(days, day); len(days) > maxDays {
			return nil, fmt.Errorf("it is over the limit of %d days", maxDays)
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		return nil, err
	case len(days) == 0:
		return nil, errors.New("it has a header, and no dates")
	}
	return days, nil
}

type table struct {
	conventions cells.Conventions
	columns     map[int]column
	hasOff      bool
	off         map[timing.Date]bool
}

var errColumns = errors.New("its columns need the headers date and isOffDay, and may have name; a single column of days off needs none")

// readHeader assigns the columns, and reports whether row is a header. It refuses an unknown column unless there is an isOffDay column,
// because the unknown one might say which days are worked.
func (t *table) readHeader(row sheet.Row) (headed bool, err error) {
	t.columns = map[int]column{}
	seen := map[column]bool{}
	for _, cell := range row.Cells {
		c := columnOf(cell.Value)
		if seen[c] && c != 0 {
			return false, fmt.Errorf("two of its columns mean the same, such as %q", cell.Value)
		}
		t.columns[cell.Column], seen[c] = c, true
	}
	if t.hasOff = seen[offColumn]; seen[dateColumn] && (t.hasOff || !seen[0]) {
		return true, nil
	}
	if len(row.Cells) > 1 {
		return false, errColumns
	}
	t.columns[row.Cells[0].Column] = dateColumn
	return false, nil
}

func (t *table) day(row sheet.Row) (day schedule.Day, err error) {
	if row.Flaw != nil {
		return day, row.Flaw
	}
	for _, cell := range row.Cells {
		text := string(cell.Shown())
		if cell.Kind == sheet.Problem && t.columns[cell.Column] != 0 {
			return day, fmt.Errorf("%q: %w", text, cell.Err())
		}
		switch t.columns[cell.Column] {
		case dateColumn:
			date, err := t.conventions.DateOf(cell)
			if err != nil {
				return day, fmt.Errorf("%q: %w", text, err)
			}
			day.Date = timing.DateOf(date)
		case offColumn:
			off, known := offWords[strings.ToLower(string(cell.Unformatted()))]
			if !known {
				return day, fmt.Errorf("%q is not true or false", text)
			}
			day.IsOffDay = &off
		case nameColumn:
			day.Name = text
		default:
			if !t.hasOff {
				return day, errColumns
			}
		}
	}
	if !t.hasOff {
		day.IsOffDay = new(true)
	}
	switch was, listed := t.off[day.Date]; {
	case day.Date == "":
		return day, errors.New("it has no date")
	case day.IsOffDay == nil:
		return day, errors.New("its isOffDay is blank")
	case listed && was != *day.IsOffDay:
		return day, fmt.Errorf("%s is listed both as a day off and as a working day", day.Date)
	}
	t.off[day.Date] = *day.IsOffDay
	return day, nil
}
