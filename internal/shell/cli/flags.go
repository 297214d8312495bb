package cli

import (
	"encoding"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/work"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/timing"
)

// A table shows this many of the newest rows. With --json a script gets all of them.
const tableRows = 50

// parsed is a flag that is checked as it is read.
type parsed struct {
	placeholder string
	set         func(string) error
	choices     []string // for the shell to complete
}

func (p parsed) String() string         { return "" }
func (p parsed) Type() string           { return p.placeholder }
func (p parsed) Set(value string) error { return p.set(value) }
func (p parsed) Choices() []string      { return p.choices }

func text(placeholder string, into encoding.TextUnmarshaler) parsed {
	return parsed{placeholder: placeholder, set: func(value string) error { return into.UnmarshalText([]byte(value)) }}
}

// oneOf takes one of the choices, in any letter case.
func oneOf[T ~string](placeholder string, into *T, choices []T) parsed {
	return parsed{placeholder: placeholder, set: func(value string) error {
		for _, choice := range choices {
			if strings.EqualFold(value, string(choice)) {
				*into = choice
				return nil
			}
		}
		return fmt.Errorf("choose one of %s", list(choices))
	}, choices: texts(choices)}
}

func texts[T ~string](words []T) []string {
	all := make([]string, len(words))
	for i, word := range words {
		all[i] = string(word)
	}
	return all
}

func list[T ~string](words []T) string { return strings.Join(texts(words), ", ") }

// anyOf is list with "or" before the last.
func anyOf[T ~string](words []T) string {
	return list(words[:len(words)-1]) + " or " + string(words[len(words)-1])
}

func recordTypes() (names []string) {
	for _, t := range record.Types() {
		names = append(names, t.Name)
	}
	return names
}

func recordType(into **record.Type) parsed {
	return parsed{placeholder: "TYPE", set: func(value string) (err error) {
		*into, err = record.Named(value)
		return err
	}, choices: recordTypes()}
}

func readingFlags(command *cobra.Command, options *archive.Options, defaultZone string) {
	*options = archive.DefaultOptions()
	flags := command.Flags()
	flags.Var(text("ZONE", &options.Timezone), "timezone", "the zone of dates that name none (default "+defaultZone+")")
	readFlags(command, &options.ReadOptions)
	flags.IntVar(&options.PageSize, "page-size", options.PageSize, "merge `N` rows in each task")
	flags.IntVar(&options.MaxRejected, "max-rejected", options.MaxRejected, "merge nothing of a file with more than `N` rejected rows")
}

// readFlags say what a file does not say about itself.
func readFlags(command *cobra.Command, options *record.ReadOptions) {
	sheetFlags(command, options)
	mark := text("MARK", &options.Decimal)
	mark.choices = texts([]record.DecimalMark{record.Point, record.Comma})
	command.Flags().Var(mark, "decimal", `the decimal mark, "." or ",", of columns whose values do not show it`)
}

// sheetFlags are those of readFlags that apply to a table without numbers.
func sheetFlags(command *cobra.Command, options *record.ReadOptions) {
	flags := command.Flags()
	flags.Var(text("NAME", &options.Encoding), "encoding", "the encoding of a .csv that is not UTF-8 or UTF-16, such as gbk")
	flags.StringVar(&options.Sheet, "sheet", "", "read the workbook's sheet of this `NAME`, not its first visible one")
	flags.Var(oneOf("ORDER", &options.Dates, []record.DateOrder{record.DayFirst, record.MonthFirst}), "dates",
		"the order of dates such as 03/04/2025, dmy or mdy, in columns whose values do not show it")
}

// dayFlags begin their help with scope.
func dayFlags(command *cobra.Command, scope string, from, to *timing.Date, force *bool) {
	flags := command.Flags()
	flags.Var(text("DATE", from), "from", scope+"the first day's folder to read, such as 2025-03-01")
	flags.Var(text("DATE", to), "to", scope+"the last day's folder to read")
	flags.BoolVar(force, "force", false, scope+"read files again although they have not changed, or were retracted")
}

// paramFlag takes a value whole, with any commas and quotes.
func paramFlag(command *cobra.Command, into *map[string]string) {
	*into = map[string]string{}
	command.Flags().Var(parsed{placeholder: "NAME=VALUE", set: func(given string) error {
		name, value, whole := strings.Cut(given, "=")
		if _, twice := (*into)[strings.ToLower(name)]; !whole || name == "" || twice {
			return errors.New("write NAME=VALUE, and each name once")
		}
		(*into)[strings.ToLower(name)] = value
		return nil
	}}, "param", "give a parameter this value; repeat the flag for several")
}

func (a *app) filterFlags(command *cobra.Command, filter *work.Filter) {
	flags := command.Flags()
	flags.StringVar(&filter.Resource, "resource", "", "only those of this `KIND/NAME`")
	flags.Var(a.moment(&filter.Since, dayStart), "since", "only those created since then: how long ago (90m, 7d), or a day or time in the installation's zone")
	flags.Var(a.moment(&filter.Until, dayEnd), "until", "only those created before that time, or up to the end of that day")
	a.limitFlag(command, &filter.Limit)
}

func (a *app) limitFlag(command *cobra.Command, limit *int) {
	flags := command.Flags()
	flags.IntVar(limit, "limit", 0, fmt.Sprintf("show the first `N`, or all for 0 (default %d; all with --json)", tableRows))
	command.PreRunE = func(*cobra.Command, []string) error {
		if *limit < 0 {
			return fmt.Errorf("--limit %d is negative", *limit)
		}
		if !flags.Changed("limit") && !a.json {
			*limit = tableRows
		}
		return nil
	}
}
