package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/platform/fault"
)

// Commands returns the tree, for tests to walk.
func Commands() *cobra.Command { return (&app{}).root() }

func (a *app) root() *cobra.Command {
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
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as one JSON value")
	for _, section := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Bring data in:", []*cobra.Command{a.sync(), a.importFile(), a.merge(), a.file(), a.sample(), a.psql()}},
		{"Explain, undo and take out:", []*cobra.Command{a.explain(), a.lineage(), a.rejected(), a.retract(), a.export()}},
		{"Configure:", []*cobra.Command{a.apply(), a.get(), a.delete(), a.history(), a.restore(), a.run(), a.timezone(), a.schema()}},
		{"Schedule:", []*cobra.Command{a.next(), a.firings(), a.pause(), a.resume(), a.backfill(), a.calendar()}},
		{"Act on audiences:", []*cobra.Command{a.preview(), a.approve(), a.reject(), a.deliveries()}},
		{"Copy and serve tables:", []*cobra.Command{a.pipeline(), a.endpoint()}},
		{"Build a knowledge graph:", []*cobra.Command{a.kg()}},
		{"Watch and steer:", []*cobra.Command{a.runs(), a.task(), a.queue(), a.inbox(), a.channel(), a.doctor(), a.audit()}},
		{"Keep running:", []*cobra.Command{a.up(), a.server(), a.worker(), a.scheduler(), a.token()}},
		{"About this binary:", []*cobra.Command{a.version(), a.completion()}},
	} {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, command := range section.commands {
			command.GroupID = section.title
			root.AddCommand(command)
		}
	}
	a.complete(root)
	return root
}

// family is a command that only holds others. Left to itself, cobra answers a mistyped one with help and status 0.
func family(name, short string, members ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			names := make([]string, len(members))
			for i, member := range members {
				names[i] = member.Name()
			}
			return fmt.Errorf("%s needs one of: %s", name, strings.Join(names, ", "))
		},
	}
	command.AddCommand(members...)
	return command
}

// takes checks the number of arguments, and names them as the usage line does.
func takes(least, most int) cobra.PositionalArgs {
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

// optional is a command's only argument, or "".
func optional(args []string) string { return strings.Join(args, "") }

// either is a value that may be given as an argument or with a flag.
func either(argument, placeholder, flag, flagName string) (string, error) {
	if argument != "" && flag != "" {
		return "", fault.Usage.New("give it once: as %s or with --%s", placeholder, flagName)
	}
	return argument + flag, nil
}
