// Package archive takes a file from its bytes to the source tables, and counts what became of every row.
//
// A download task reads the whole file once. It finds the rejected rows and the duplicates, and stages the other rows in
// pages, already encoded. A merge task then merges each page. Most files have one page, which is not staged but handed to
// its task in memory; an attempt that lacks the page reads the file again.
//
// Each reading of a URI is a generation, and a page of an earlier generation writes nothing.
//
//	download.go ─▶ generation.go ─▶ stage.go ─▶ page.go
//	the bytes      the URI's row    the pages   the merge and the counts
//
// The states of a URI:
//
//	download ─▶ merging ─(last page)─▶ merged
//	         ─▶ unreadable, refused       nothing merges, and the URI's earlier rows stay
//	any state ─▶ retracting ─▶ retracted
package archive

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/uptrace/bun"
	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/internal/core/prune"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/worker/engine"
)

const (
	// DefaultPageSize is the number of rows in a page, where a plan does not say.
	DefaultPageSize = 6000
	// MaxPageSize is the most rows in a page that a plan may ask for.
	MaxPageSize = 100_000
	// MaxUploadBytes is the largest file that is accepted over HTTP, where a server may hold several at once.
	MaxUploadBytes = 128 << 20
)

// Service imports, lists, merges and retracts files, and handles the tasks that do so.
type Service struct {
	DB      *bun.DB
	Engine  *engine.Engine
	Sources *source.Opener
	// Budget is how many bytes of files to keep stored. 0 keeps all.
	Budget int64
	// Timezone, if set, overrides the installation's zone, which is that of an import's dates.
	Timezone zone.Name

	pageMemory *semaphore.Weighted // in bytes, for the staged pages that have been loaded
	// These limit concurrent downloads and merges. More would only compete for the cores and for a type's lock.
	readSlots             *semaphore.Weighted
	mergeSlots            map[*record.Type]*semaphore.Weighted
	once                  sync.Once
	bytesUntilBudgetCheck atomic.Int64 // counts down as files merge
	syncs                 waitingSyncs // for the downloads that a retraction stops
}

func (s *Service) initSemaphores() {
	s.once.Do(func() {
		s.pageMemory, s.readSlots = semaphore.NewWeighted(maxPageBytes), semaphore.NewWeighted(int64(max(2, runtime.GOMAXPROCS(0))))
		s.mergeSlots = map[*record.Type]*semaphore.Weighted{}
		for _, t := range record.Types() {
			s.mergeSlots[t] = semaphore.NewWeighted(2) // one copies while the other has the lock
		}
	})
}

// Options say how a file is read.
type Options struct {
	// Timezone applies to dates without a zone. The default is the installation's for an import, and zone.Archives for a sync.
	Timezone    zone.Name `json:"timezone,omitempty"`
	PageSize    int       `json:"page_size"`
	MaxRejected int       `json:"max_rejected"`
	cells.ReadOptions
}

// ReadOptionsOf returns the options that a file was last read with.
func ReadOptionsOf(a *Archive) cells.ReadOptions {
	return cells.ReadOptions{
		Encoding: sheet.Encoding(a.Encoding), Sheet: a.Sheet, Dates: cells.DateOrder(a.Dates), Decimal: cells.DecimalMark(a.Decimal),
	}
}

// DefaultOptions returns the options of a command that was given none.
func DefaultOptions() Options {
	return Options{PageSize: DefaultPageSize, MaxRejected: resource.DefaultMaxRejected}
}

// Check refuses options that a user got wrong.
func (o Options) Check() error {
	if o.PageSize < 1 || o.PageSize > MaxPageSize {
		return fault.Usage.New("the page size must be from 1 to %d", MaxPageSize)
	}
	if o.MaxRejected < 0 {
		return fault.Usage.New("the most rejected rows cannot be negative")
	}
	if _, err := o.Timezone.Load(); err != nil {
		return fault.Usage.New("%w", err)
	}
	return o.ReadOptions.Check()
}

// Download is the arguments of a *_DATA_DOWNLOAD task.
type Download struct {
	URI string `json:"uri"`
	// Origin is empty for an import.
	Origin source.Origin `json:"origin,omitempty"`
	// Name is the file's path in its repository, or the name that it was imported under.
	Name string `json:"name"`
	// Published is the date of rows that have none. Left out, it is the time of the upload.
	Published time.Time `json:"published,omitzero"`
	// Uploaded is when an import was asked for, by the database's clock. A merge of a stored file has none.
	Uploaded time.Time `json:"uploaded,omitzero"`
	Options

	// FileID names the bytes, if they are stored already. Otherwise they are read from Source.
	FileID      string      `json:"file_id,omitempty"`
	Source      source.Spec `json:"source,omitzero"`
	Fingerprint string      `json:"fingerprint,omitempty"`

	// Revives lets the download read a file that was retracted before its run began, except in a retry. Only admins set it.
	Revives bool `json:"revives,omitempty"`
	// Generation is the generation that the download expects to start. If other bytes have reached it first, the download does
	// nothing: it is a late retry, or was queued behind a sync, and must not bring older bytes back.
	Generation int `json:"generation"`
	engine.Detailed
}

// Page is the arguments of a *_DATA_STORAGE_AND_MERGE task.
type Page struct {
	URI        string `json:"uri"`
	Generation int    `json:"generation"`
	Number     int    `json:"number"`
	Bytes      int64  `json:"bytes"`
	// Whole marks a file's only page, which is not staged.
	Whole bool `json:"whole,omitempty"`
	engine.Detailed
}

// Lane returns the lane of a run, which keeps runs that may read the same URIs from overlapping.
func Lane(origin source.Origin, uri string) string {
	if origin == "" {
		return uri
	}
	return "repository " + string(origin)
}

// Pruning deletes the details of a task with the task. It keeps those of a download that got its file, since they say which folder
// an origin was synced from.
func Pruning() prune.Rules {
	return prune.Rules{TaskData: []string{
		`delete from sluice.task_data_merge where id = any (array(select data_id from gone))`,
		`delete from sluice.task_data_download where id = any (array(select data_id from gone)) and data_id is null`,
	}}
}
