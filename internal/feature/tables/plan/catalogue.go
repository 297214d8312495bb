package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/spool"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/scheduler/schedule"
)

const maxCatalogueBytes, maxCatalogueEntries = 4 << 20, 1000

// validSegment matches a name that cannot redirect a path or a URL, since a catalogue is someone else's file. It is compiled on
// first use, because that takes milliseconds.
var validSegment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]{0,99}$`) })

// catalogueEntry is a repository that a catalogue lists.
type catalogueEntry struct {
	Name     string `json:"name"`
	RepoType string `json:"repoType"`
	Username string `json:"username"`
	Reponame string `json:"reponame"`
	Config   struct {
		TaskTypeList []struct {
			Type         string      `json:"type"`
			FileName     string      `json:"fileName"`
			RetentionDay json.Number `json:"retentionDay"`
		} `json:"taskTypeList"`
	} `json:"config"`
}

func (s *Service) readCatalogue(ctx context.Context, spec *Spec) ([]catalogueEntry, error) {
	content, err := s.Sources.Open(spec.source()).Read(ctx, source.Entry{Path: spec.Catalog})
	if err != nil {
		return nil, err
	}
	defer content.Close()
	if content.Size() > maxCatalogueBytes {
		return nil, fault.Invalid.New("%s is over the limit of 4 MiB", spec.Catalog)
	}
	var file struct {
		Data struct {
			Source []catalogueEntry `json:"source"`
		} `json:"data"`
	}
	text, err := io.ReadAll(transform.NewReader(spool.Reader(content), unicode.BOMOverride(transform.Nop)))
	if err == nil {
		err = json.Unmarshal(text, &file)
	}
	switch {
	case err != nil:
		return nil, fault.Invalid.New("%s is not a catalogue in JSON, so no plan was changed: %w", spec.Catalog, err)
	case file.Data.Source == nil:
		return nil, fault.Invalid.New("%s has no list data.source, so no plan was changed", spec.Catalog)
	case len(file.Data.Source) > maxCatalogueEntries:
		return nil, fault.Invalid.New("%s is over the limit of %d repositories", spec.Catalog, maxCatalogueEntries)
	}
	return file.Data.Source, nil
}

func (l catalogueEntry) label() string { return l.Username + "/" + l.Reponame }

// childSpec returns the spec of the repository's plan, and the entry's task types that are not known.
func (l catalogueEntry) childSpec(parent string, of Spec) (spec Spec, unknown []string, err error) {
	switch {
	case !strings.EqualFold(cmp.Or(l.RepoType, "GITHUB"), "GITHUB"):
		return spec, nil, fmt.Errorf("the repoType %q is not known", l.RepoType)
	case !validSegment().MatchString(l.Username) || !validSegment().MatchString(l.Reponame):
		return spec, nil, errors.New("its username and reponame must be of letters, digits, '-', '_' and '.'")
	}
	spec = of
	spec.Catalog, spec.Parent, spec.Files = "", parent, map[string]Files{}
	spec.Schedule = inheritedSchedule(of.Schedule)
	if spec.Source, spec.As, err = of.siblingSource(l.Username, l.Reponame); err != nil {
		return spec, nil, err
	}
	for _, task := range l.Config.TaskTypeList {
		known := slices.IndexFunc(record.Types(), func(t *record.Type) bool { return t.DownloadTask == task.Type })
		if known < 0 {
			unknown = append(unknown, task.Type)
			continue
		}
		name, files := record.Types()[known].Name, Files{}
		if stem := strings.TrimSuffix(task.FileName, ".zip"); stem != name {
			files.Name = stem
		}
		if days, _ := task.RetentionDay.Int64(); days > 0 && days < 100*365 { // any other value keeps all days
			files.History = timing.Duration(fmt.Sprint(days, "d"))
		}
		if files != (Files{}) {
			spec.Files[name] = files
		}
		if !slices.Contains(spec.Types, name) {
			spec.Types = append(spec.Types, name)
		}
	}
	return spec, unknown, nil
}

// inheritedSchedule returns a catalogue's schedule as its plans get it: without the pause, and nil if it will never fire again.
func inheritedSchedule(rule *schedule.Rule) *schedule.Rule {
	if rule == nil {
		return nil
	}
	if times, err := rule.Times(); err == nil && rule.Timed() && times.Next(time.Now()).IsZero() {
		return nil
	}
	own := *rule
	own.Paused = nil
	return &own
}

// siblingSource locates another repository on the plan's host. A folder's host is the one in the field as, or this machine.
func (s *Spec) siblingSource(user, repo string) (location string, origin source.Origin, err error) {
	own, err := s.origin()
	if err != nil {
		return "", "", err
	}
	host, _, _ := own.Parts()
	if err := origin.UnmarshalText([]byte(host + "/" + user + "/" + repo)); err != nil {
		return "", "", err
	}
	switch {
	case source.IsRemote(s.Source):
		if strings.HasSuffix(s.Source, ".git") {
			repo += ".git"
		}
		location, err = url.JoinPath(s.Source, "..", "..", user, repo)
	case host == "localhost":
		location = filepath.Join(s.Source, "..", "..", user, repo)
	default:
		location = "https://" + string(origin)
	}
	return location, origin, err
}
