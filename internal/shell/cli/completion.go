package cli

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/ownserver"
)

// completionTimeout bounds a completion's query, since the shell waits for it.
const completionTimeout = 3 * time.Second

// completion replaces cobra's own command, which answers a mistyped shell with help and status 0.
func (a *App) completion() *cobra.Command {
	command := &cobra.Command{
		Use: "completion bash|zsh|fish|powershell", Short: "Print the script that completes commands, flags, names and ids in a shell", Args: TakesArgs(1, 1),
		Example: `  source <(sluice completion bash)    # it needs the package bash-completion
  sluice completion zsh > "${fpath[1]}/_sluice"
  sluice completion fish > ~/.config/fish/completions/sluice.fish`,
	}
	command.RunE = a.Standalone(func(_ context.Context, args []string) error {
		switch root := command.Root(); args[0] {
		case "bash":
			return root.GenBashCompletionV2(a.Stdout, true)
		case "zsh":
			return root.GenZshCompletion(a.Stdout)
		case "fish":
			return root.GenFishCompletion(a.Stdout, true)
		case "powershell":
			return root.GenPowerShellCompletionWithDesc(a.Stdout)
		}
		return fault.Usage.New("there is no completion for %q: choose bash, zsh, fish or powershell", args[0])
	})
	return command
}

// Completion is what the shell offers for a placeholder in a command's usage, such as TABLE.
type Completion struct {
	Placeholder string
	// Commands restricts it to the commands of these names, if set.
	Commands []string
	// Words are offered as they are. Query selects more, each with its description.
	Words []string
	Query string
}

// Complete adds completions. A feature's query replaces the frame's for the same placeholder.
func (a *App) Complete(completions ...Completion) {
	a.completions = append(a.completions, completions...)
}

// complete sets up completion for every argument and flag of a tree of commands, by the placeholder that its help shows.
func (a *App) complete(command *cobra.Command) {
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		offer := func(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			placeholder, _ := pflag.UnquoteUsage(flag)
			return a.completeWords(command, placeholder, typed)
		}
		if value, ok := flag.Value.(Flag); ok {
			offer = cobra.FixedCompletions(value.Words, cobra.ShellCompDirectiveNoFileComp)
		}
		cobra.CheckErr(command.RegisterFlagCompletionFunc(flag.Name, offer))
	})
	for _, member := range command.Commands() {
		a.complete(member)
	}
	if command.HasSubCommands() {
		return
	}
	command.ValidArgsFunction = func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		usage, _, _ := strings.Cut(command.Use, " -")
		placeholders := strings.Fields(usage)[1:]
		at := len(args)
		if strings.Contains(usage, "...") {
			at = min(at, len(placeholders)-1)
		}
		if at >= len(placeholders) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.completeWords(command, strings.NewReplacer("[", "", "]", "", "...", "").Replace(placeholders[at]), typed)
	}
}

// completeWords returns the completions of a placeholder such as KIND|KIND/NAME. A word in lower case is offered as it is.
func (a *App) completeWords(command *cobra.Command, placeholder, typed string) (words []string, _ cobra.ShellCompDirective) {
	for choice := range strings.SplitSeq(placeholder, "|") {
		query := completionQuery(command.Name(), choice, a.Resources)
		for _, c := range a.completions {
			if c.Placeholder == choice && (c.Commands == nil || slices.Contains(c.Commands, command.Name())) {
				words, query = append(words, c.Words...), c.Query
			}
		}
		switch {
		case choice == "FILE" || choice == "PATH":
			return nil, cobra.ShellCompDirectiveDefault
		case choice == "FOLDER":
			return nil, cobra.ShellCompDirectiveFilterDirs
		case choice == "KIND":
			words = append(words, strings.Fields(strings.ToLower(strings.Join(a.Resources.Kinds(), " ")))...)
		case query != "":
			found, _ := a.lookUp(command.Context(), query) // a shell has no place for an error
			words = append(words, found...)
		case choice == strings.ToLower(choice):
			words = append(words, choice)
		}
	}
	words = slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, typed) })
	return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

// completionQuery returns the SQL that selects a placeholder's completions and their descriptions, or "" if it has none.
func completionQuery(command, placeholder string, kinds *resource.Store) string {
	const newest, resources = ` order by create_datetime desc limit 30`, `select key, description from sluice.resource where `
	among := func(wanted func(kind string) bool) string {
		names := slices.DeleteFunc(kinds.Kinds(), func(kind string) bool { return !wanted(kind) })
		return `delete_datetime is null and kind = any ('{` + strings.Join(names, ",") + `}') order by key`
	}
	name, qualified := strings.CutSuffix(placeholder, "/NAME")
	isNamed := func(kind string) bool { return strings.EqualFold(kind, name) }
	switch {
	case placeholder == "RUN_ID":
		return `select id, resource || ', ' || status from sluice.run` + newest
	case placeholder == "TASK_ID":
		return `select id, type || ', ' || status from sluice.task` + newest
	case placeholder == "KIND/NAME" && (command == "history" || command == "restore"):
		return resources + `true order by key`
	case placeholder == "KIND/NAME" && slices.Contains([]string{"next", "firings", "pause", "resume", "backfill"}, command):
		return resources + `id in (select resource_id from sluice.schedule) order by key`
	case placeholder == "KIND/NAME":
		return resources + among(func(kind string) bool { return command != "run" || kinds.Runnable(kind) })
	case !slices.ContainsFunc(kinds.Kinds(), isNamed):
		return ""
	case qualified:
		return resources + among(isNamed)
	}
	return `select lower(name), description from sluice.resource where ` + among(isNamed)
}

// lookUp runs a completion's query. It does not call Connect, since pressing Tab must neither create a database nor migrate one.
func (a *App) lookUp(ctx context.Context, query string) (words []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	s := a.Settings
	if a.SettingsErr != nil || s.Own() && !ownserver.Exists(s.DataDir) {
		return nil, nil
	}
	servers, err := s.Servers(ctx, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, servers.Close()) }()
	db := connect.NewPool()
	if err := db.Open(ctx, servers.DatabaseURL, connect.PoolOptions{IdleTransactionTimeout: s.Lease}); err != nil {
		return nil, err
	}
	defer db.Close()
	var descriptions []string
	err = db.NewRaw(query).Scan(ctx, &words, &descriptions)
	for i, description := range descriptions {
		words[i] = cobra.CompletionWithDesc(words[i], Truncate(OneLine(description), 60))
	}
	return words, err
}
