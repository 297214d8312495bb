package cli

import (
	"encoding"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/timing"
)

// defaultTableRows is how many rows a table shows without --limit. With --json the default is all rows.
const defaultTableRows = 50

// Flag is a pflag.Value that is checked as it is parsed.
type Flag struct {
	Placeholder string
	Parse       func(string) error
	Words       []string // for the shell to complete
}

func (p Flag) String() string         { return "" }
func (p Flag) Type() string           { return p.Placeholder }
func (p Flag) Set(value string) error { return p.Parse(value) }

// TextFlag returns a flag that is parsed by into.
func TextFlag(placeholder string, into encoding.TextUnmarshaler) Flag {
	return Flag{Placeholder: placeholder, Parse: func(value string) error { return into.UnmarshalText([]byte(value)) }}
}

// ChoiceFlag returns a flag that takes one of the choices, in any letter case.
func ChoiceFlag[T ~string](placeholder string, into *T, choices []T) Flag {
	return Flag{Placeholder: placeholder, Parse: func(value string) error {
		for _, choice := range choices {
			if strings.EqualFold(value, string(choice)) {
				*into = choice
				return nil
			}
		}
		return fmt.Errorf("choose one of %s", JoinWords(choices))
	}, Words: Strings(choices)}
}

// Strings converts words to plain strings.
func Strings[T ~string](words []T) []string {
	all := make([]string, len(words))
	for i, word := range words {
		all[i] = string(word)
	}
	return all
}

// JoinWords joins words with commas.
func JoinWords[T ~string](words []T) string { return strings.Join(Strings(words), ", ") }

// SheetFlags adds the flags that say how to read a sheet's text and dates.
func SheetFlags(command *cobra.Command, options *cells.ReadOptions) {
	flags := command.Flags()
	flags.Var(TextFlag("NAME", &options.Encoding), "encoding", "the encoding of a .csv that is not UTF-8 or UTF-16, such as gbk")
	flags.StringVar(&options.Sheet, "sheet", "", "read the workbook's sheet of this `NAME`, not its first visible one")
	flags.Var(ChoiceFlag("ORDER", &options.Dates, []cells.DateOrder{cells.DayFirst, cells.MonthFirst}), "dates",
		"the order of dates such as 03/04/2025, dmy or mdy, in columns whose values do not show it")
}

// DayFlags adds --from, --to and --force. The help of each begins with scope.
func DayFlags(command *cobra.Command, scope string, from, to *timing.Date, force *bool) {
	flags := command.Flags()
	flags.Var(TextFlag("DATE", from), "from", scope+"the first day's folder to read, such as 2025-03-01")
	flags.Var(TextFlag("DATE", to), "to", scope+"the last day's folder to read")
	flags.BoolVar(force, "force", false, scope+"read files again although they have not changed, or were retracted")
}

// ParamFlag adds --param. Each value is taken whole, with any commas and quotes.
func ParamFlag(command *cobra.Command, into *map[string]string) {
	*into = map[string]string{}
	command.Flags().Var(Flag{Placeholder: "NAME=VALUE", Parse: func(given string) error {
		name, value, whole := strings.Cut(given, "=")
		if _, twice := (*into)[strings.ToLower(name)]; !whole || name == "" || twice {
			return errors.New("write NAME=VALUE, and each name once")
		}
		(*into)[strings.ToLower(name)] = value
		return nil
	}}, "param", "give a parameter this value; repeat the flag for several")
}

func (a *App) filterFlags(command *cobra.Command, filter *runs.Filter) {
	flags := command.Flags()
	flags.StringVar(&filter.Resource, "resource", "", "only those of this `KIND/NAME`")
	flags.Var(a.timeFlag(&filter.Since, dayStart), "since", "only those created since then: how long ago (90m, 7d), or a day or time in the installation's zone")
	flags.Var(a.timeFlag(&filter.Until, dayEnd), "until", "only those created before that time, or up to the end of that day")
	a.LimitFlag(command, &filter.Limit)
}

// LimitFlag adds --limit, and sets the command's PreRunE to apply its default.
func (a *App) LimitFlag(command *cobra.Command, limit *int) {
	flags := command.Flags()
	flags.IntVar(limit, "limit", 0, fmt.Sprintf("show the first `N`, or all for 0 (default %d; all with --json)", defaultTableRows))
	command.PreRunE = func(*cobra.Command, []string) error {
		if *limit < 0 {
			return fmt.Errorf("--limit %d is negative", *limit)
		}
		if !flags.Changed("limit") && !a.JSON {
			*limit = defaultTableRows
		}
		return nil
	}
}

// TenantFlag adds --tenant, which sets the tenant of the actor.
func (a *App) TenantFlag(command *cobra.Command, usage string) {
	command.PersistentFlags().Var(TextFlag("NAME", &a.Actor.Tenant), "tenant", usage)
}
