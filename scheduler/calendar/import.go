package calendar

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler/schedule"
)

// Service imports days into calendars.
type Service struct{ Resources *resource.Store }

// File is a year in the JSON format of holiday-cn, or a spreadsheet of dates.
type File struct {
	Name    string
	Content []byte
	// ReadOptions apply only to a spreadsheet.
	cells.ReadOptions
}

// Imported is a calendar after an import.
type Imported struct {
	resource.Changed
	// DaysOff and WorkingDays count what the files held.
	DaysOff     int `json:"days_off"`
	WorkingDays int `json:"working_days"`
	// Years are those that the calendar now has entries for.
	Years []string `json:"years" nullable:"false"`
}

// fileDays holds the days of one file. Year is 0 for a spreadsheet.
type fileDays struct {
	Year int            `json:"year"`
	Days []schedule.Day `json:"days"`

	otherSheets string // The workbook's sheets that have content and were not read.
}

// Import adds the files' days to a calendar, which it creates if need be. A date that is there already is replaced.
func (s *Service) Import(ctx context.Context, actor access.Actor, name string, files ...File) (*Imported, error) {
	if err := actor.Require(access.Operator); err != nil {
		return nil, err
	}
	imported := &Imported{Years: []string{}}
	given, warnings, err := readAll(files)
	if err != nil {
		return nil, err
	}
	for _, day := range given {
		if *day.IsOffDay {
			imported.DaysOff++
		} else {
			imported.WorkingDays++
		}
	}
	var calendar schedule.Calendar
	imported.Changed, err = s.Resources.Amend(ctx, actor, schedule.CalendarKind, name, func(ctx context.Context, tx bun.IDB, r *models.Resource) (err error) {
		name = r.Name
		calendar, err = addImport(ctx, tx, r, given)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, day := range calendar.Days {
		imported.Years = slices.Compact(append(imported.Years, string(day.Date[:4])))
	}
	imported.Warnings = slices.Concat(warnings, calendar.Index(name).Unpublished(time.Now()))
	return imported, nil
}

// readAll merges the files' days. A later year overrides an earlier one, as it may amend that December. A spreadsheet overrides all.
func readAll(files []File) (days byDate, warnings []string, err error) {
	years := make([]fileDays, len(files))
	for i, file := range files {
		if years[i], err = read(file); err != nil {
			return nil, nil, fault.Invalid.New("nothing was imported: %s: %w", file.Name, err)
		}
		if others := years[i].otherSheets; others != "" {
			warnings = append(warnings, file.Name+" has other sheets, and each needs an import of its own with --sheet: "+others)
		}
		if len(years[i].Days) == 0 {
			warnings = append(warnings, file.Name+" has no days: its year is not published yet")
		}
	}
	slices.SortStableFunc(years, func(a, b fileDays) int { return cmp.Compare(cmp.Or(a.Year, 10_000), cmp.Or(b.Year, 10_000)) })
	days = byDate{}
	for _, y := range years {
		for _, day := range y.Days {
			days[day.Date] = day
		}
	}
	return days, warnings, nil
}

func read(file File) (y fileDays, err error) {
	if len(file.Content) > resource.MaxFileBytes {
		return y, fmt.Errorf("it is over the limit of %d MiB", resource.MaxFileBytes>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file.Content)
	if err != nil || !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && !strings.HasSuffix(strings.ToLower(file.Name), ".json") {
		return readSheet(file)
	}
	if err := json.Unmarshal(text, &y); err != nil {
		return y, fmt.Errorf("it is not a year of holiday-cn: %w", err)
	}
	if y.Days == nil {
		return y, fmt.Errorf("it is not a year of holiday-cn: it has no %q", "days")
	}
	for i, day := range y.Days {
		if day.Date == "" || day.IsOffDay == nil {
			return y, fmt.Errorf("days[%d] needs a date and an isOffDay", i)
		}
	}
	return y, nil
}
