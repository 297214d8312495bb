package archive

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/sheet"
)

// maxIgnoredHeaders is how many of a file's ignored headers are kept for its report.
const maxIgnoredHeaders = 100

// recordWarnings notes in the archive what the file holds that was not read, and what was read but may not be data.
func (s *stager) recordWarnings(rows *sheet.Reader, parser *record.Parser, header sheet.Row, above []sheet.Row) {
	s.archive.IgnoredHeaders = parser.Ignored[:min(len(parser.Ignored), maxIgnoredHeaders)]
	warnings := []string{parser.Warning, warnOfRowsAbove(header, above)}
	if others := rows.OtherSheets(); others != "" && s.archive.Origin == "" {
		warnings = append(warnings, "other sheets hold records, and each needs an import of its own with --sheet: "+others)
	} else if others != "" {
		warnings = append(warnings, "other sheets hold records, and only one sheet of an archive is read, which --sheet chooses: "+others)
	}
	if column := parser.HeaderlessColumn(); column != "" {
		warnings = append(warnings, "column "+column+" has values but no header, and was not read")
	}
	if hidden := rows.HiddenRows(); hidden > 0 {
		warnings = append(warnings, english.Plural(hidden, "hidden row was", "hidden rows were")+" read with the others")
	}
	if s.noteRow > 0 {
		warnings = append(warnings, fmt.Sprintf("row %d has only a key, and was read as a record: if it is a note, retract the file and delete the row", s.noteRow))
	}
	s.archive.Warning = strings.Join(slices.DeleteFunc(warnings, func(warning string) bool { return warning == "" }), "; ")
}

// warnOfRowsAbove warns of a row above the header that has too many cells for a title. It may be a record that a sort has moved.
func warnOfRowsAbove(header sheet.Row, above []sheet.Row) string {
	for _, row := range above {
		if len(row.Cells) > 2 || len(row.Cells) == 2 && len(header.Cells) <= 4 {
			return fmt.Sprintf("row %d is above the header in row %d, and was not read", row.Number, header.Number)
		}
	}
	return ""
}
