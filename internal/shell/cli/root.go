package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/platform/fault"
)

// Group is a heading of the help. Those of a lower Order come first.
type Group struct {
	Order int
	Title string
}

// The groups that several features share.
var (
	ImportGroup    = Group{10, "Bring data in:"}
	ExplainGroup   = Group{20, "Explain, undo and take out:"}
	ConfigureGroup = Group{30, "Configure:"}
	ScheduleGroup  = Group{40, "Schedule:"}
	ServeGroup     = Group{60, "Copy and serve tables:"}
	WatchGroup     = Group{80, "Watch and steer:"}
	ProcessGroup   = Group{90, "Keep running:"}
	AboutGroup     = Group{100, "About this binary:"}
)

// Add adds commands under a heading of the help.
func (a *App) Add(group Group, commands ...*cobra.Command) {
	a.groups[group] = append(a.groups[group], commands...)
}

// AddUnder adds subcommands to a command that another feature brings. They are left out of a binary that lacks it.
func (a *App) AddUnder(name string, commands ...*cobra.Command) {
	a.subcommands[name] = append(a.subcommands[name], commands...)
}

// Root builds the tree of all the commands that have been added. Call it once.
func (a *App) Root() *cobra.Command {
	root := &cobra.Command{
		Use:   "sluice",
		Short: "Sluice brings data in, picks records by rules and acts on them, and loses nothing",
		Long: `Sluice brings data in, picks records by rules and acts on them, and loses nothing.

SLUICE_DATABASE_URL and SLUICE_REDIS_URL name the servers. With neither set, Sluice
runs its own in SLUICE_DATA_DIR for as long as a command needs them.

Exit status: 0 done, 1 failed, 2 wrong usage, 3 done but needs a look.`,
		Example:       "  sluice sample ./sample && sluice sync ./sample",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.PersistentFlags().BoolVar(&a.JSON, "json", false, "print the result as one JSON value")
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	for _, group := range slices.SortedFunc(maps.Keys(a.groups), func(a, b Group) int { return a.Order - b.Order }) {
		root.AddGroup(&cobra.Group{ID: group.Title, Title: group.Title})
		for _, command := range a.groups[group] {
			command.GroupID = group.Title
			command.AddCommand(a.subcommands[command.Name()]...)
			root.AddCommand(command)
		}
	}
	a.complete(root)
	return root
}

// Parent returns a command that only holds subcommands. It fails without a valid one, where cobra would print help and exit with 0.
func Parent(name, short string, members ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			var names []string
			for _, member := range append(slices.Clone(members), command.Commands()...) { // those of AddUnder come last
				if !slices.Contains(names, member.Name()) {
					names = append(names, member.Name())
				}
			}
			return fmt.Errorf("%s needs one of: %s", name, strings.Join(names, ", "))
		},
	}
	command.AddCommand(members...)
	return command
}

// TakesArgs checks the number of arguments. Its error shows the usage line.
func TakesArgs(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing: %s", command.UseLine())
		case len(args) > most:
			return fmt.Errorf("too many arguments: %s", command.UseLine())
		}
		return nil
	}
}

// OptionalArg is a command's only argument, or "".
func OptionalArg(args []string) string { return strings.Join(args, "") }

// ArgOrFlag returns a value that may be given as an argument or with a flag. It refuses both at once.
func ArgOrFlag(argument, placeholder, flag, flagName string) (string, error) {
	if argument != "" && flag != "" {
		return "", fault.Usage.New("give it once: as %s or with --%s", placeholder, flagName)
	}
	return argument + flag, nil
}
