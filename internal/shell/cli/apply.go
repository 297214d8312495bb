package cli

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/models"
)

func (a *App) apply() *cobra.Command {
	var paths []string
	command := &cobra.Command{
		Use: "apply -f FILE|FOLDER", Short: "Create or update the resources in YAML or JSON files, all or none", Args: TakesArgs(0, 0),
		PreRunE: func(*cobra.Command, []string) error {
			if len(paths) == 0 {
				return errors.New("name a file or a folder with -f")
			}
			return nil
		},
		RunE: a.Connected(func(ctx context.Context, _ []string) error {
			files, err := a.readResources(paths)
			if err != nil {
				return err
			}
			changes, err := a.Resources.Apply(ctx, a.Actor, files...)
			if err != nil {
				return err
			}
			if err := a.showChanges(changes); err != nil {
				return err
			}
			if !slices.ContainsFunc(changes, func(c resource.Changed) bool { return len(c.Next) > 0 }) {
				return nil
			}
			return errors.Join(a.warnIfAbsent(ctx, models.SchedulerRole, noScheduler), a.warnIfAbsent(ctx, models.WorkerRole, noWorker))
		}),
	}
	command.Flags().StringArrayVarP(&paths, "file", "f", nil,
		"a `FILE`, a folder of .yaml, .yml and .json files, or - for standard input; repeat the flag for several")
	return command
}

func (a *App) readResources(paths []string) ([]resource.File, error) {
	var files []resource.File
	for _, path := range paths {
		names, err := resourceFiles(path)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			file, err := a.readResource(name)
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
	}
	return files, nil
}

// resourceFiles lists the resource files in a folder and below it. A path that is not a folder is returned as it is.
func resourceFiles(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // reading it reports that
	}
	var names []string
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			names = append(names, filepath.Join(path, name))
		}
		return nil
	})
	return names, err
}

func (a *App) readResource(name string) (file resource.File, err error) {
	input := a.Stdin
	file.Name = "standard input"
	if name != "-" {
		opened, err := os.Open(name)
		if err != nil {
			return file, err
		}
		defer opened.Close()
		input, file.Name, file.Dir = opened, name, filepath.Dir(name)
	}
	file.Content, err = io.ReadAll(io.LimitReader(input, resource.MaxFileBytes+1)) // enough for Apply to refuse it
	return file, err
}
