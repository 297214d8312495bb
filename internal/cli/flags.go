package cli

import (
	"encoding"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/archive"
	"github.com/sluice/sluice/internal/record"
	"github.com/sluice/sluice/internal/timing"
	"github.com/sluice/sluice/internal/work"
)

// A table shows this many of the newest rows. With --json a script gets all of them.
const tableRows = 50

// parsed is a flag that is checked as it is read.
type parsed struct {
	placeholder string
	set         func(string) error
}

func (p parsed) String() string         { return "" }
func (p parsed) Type() string           { return p.placeholder }
func (p parsed) Set(value string) error { return p.set(value) }

func text(placeholder string, into encoding.TextUnmarshaler) parsed {
	return parsed{placeholder, func(value string) error { return into.UnmarshalText([]byte(value)) }}
}

// oneOf takes one of the choices, in any letter case.
func oneOf[T ~string](placeholder string, into *T, choices []T) parsed {
	return parsed{placeholder, func(value string) error {
		for _, choice := range choices {
			if strings.EqualFold(value, string(choice)) {
				*into = choice
				return nil
			}
		}
		return fmt.Errorf("choose one of %s", list(choices))
	}}
}

func list[T ~string](words []T) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return strings.Join(texts, ", ")
}

func recordType(into **record.Type) parsed {
	return parsed{"TYPE", func(value string) (err error) {
		*into, err = record.Named(value)
		return err
	}}
}

// moment takes a time by this machine's clock, as lists show it, or how long ago it was.
func moment(into *time.Time) parsed {
	return parsed{"TIME", func(value string) (err error) {
		if ago := timing.Duration(value).Value(); ago > 0 {
			*into = time.Now().Add(-ago)
			return nil
		}
		for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02 15:04", time.DateOnly} {
			if *into, err = time.ParseInLocation(layout, value, time.Local); err == nil {
				return nil
			}
		}
		return fmt.Errorf("write how long ago, such as 90m or 7d, or a time such as %s or %q", time.DateOnly, time.DateTime)
	}}
}

func readingFlags(command *cobra.Command, options *archive.Options) {
	*options = archive.DefaultOptions()
	flags := command.Flags()
	flags.Var(text("ZONE", &options.Timezone), "timezone", "the zone of dates that name none (default "+string(options.Timezone)+")")
	flags.Var(text("NAME", &options.Encoding), "encoding", "that of a .csv that is not UTF-8 or UTF-16, such as gbk")
	flags.IntVar(&options.PageSize, "page-size", options.PageSize, "rows that one task merges")
	flags.IntVar(&options.MaxRejected, "max-rejected", options.MaxRejected, "a file with more rejected rows merges nothing")
}

func dayFlags(command *cobra.Command, from, to *timing.Date, force *bool) {
	flags := command.Flags()
	flags.Var(text("DATE", from), "from", "the first day's folder to read, such as 2025-03-01")
	flags.Var(text("DATE", to), "to", "the last day's folder to read")
	flags.BoolVar(force, "force", false, "read files again although they have not changed, or were retracted")
}

// paramFlag takes a value whole, with any commas and quotes.
func paramFlag(command *cobra.Command, into *map[string]string) {
	*into = map[string]string{}
	command.Flags().Var(parsed{"NAME=VALUE", func(given string) error {
		name, value, whole := strings.Cut(given, "=")
		if _, twice := (*into)[strings.ToLower(name)]; !whole || name == "" || twice {
			return errors.New("write NAME=VALUE, and each name once")
		}
		(*into)[strings.ToLower(name)] = value
		return nil
	}}, "param", "use this value for a parameter; repeat it for several")
}

func (a *app) filterFlags(command *cobra.Command, filter *work.Filter) {
	flags := command.Flags()
	flags.StringVar(&filter.Resource, "resource", "", "only those of this `KIND/NAME`")
	flags.Var(moment(&filter.Since), "since", "only those created since then: 90m, 7d, 2025-03-01")
	flags.Var(moment(&filter.Until), "until", "only those created before then")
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

// noteListed says what a list that is empty, or cut short, does not.
func (a *app) noteListed(noun string, listed, limit int) {
	switch {
	case a.json:
	case listed == 0:
		a.note("No %s.", noun)
	case listed == limit:
		a.note("These are the first %d %s; --limit 0 shows all.", limit, noun)
	}
}
