package archive

import (
	"encoding/json"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/models"
)

// State is how far the file at a URI has been merged.
type State string

// The states of an archive.
const (
	Merging    State = "merging"
	Merged     State = "merged"
	Unreadable State = "unreadable"
	Refused    State = "refused" // it has more rejected rows than its policy allows
	Retracting State = "retracting"
	Retracted  State = "retracted"
)

// States lists every state of an archive.
func States() []State {
	return []State{Merging, Merged, Unreadable, Refused, Retracting, Retracted}
}

// IsRetracted reports whether a retraction has reached the archive.
func (s State) IsRetracted() bool { return s == Retracting || s == Retracted }

// Counts say what became of every row of a file: Read is the sum of the others.
type Counts struct {
	Read      int64 `bun:"read" json:"read"`
	Inserted  int64 `bun:"inserted" json:"inserted"`
	Updated   int64 `bun:"updated" json:"updated"`
	Unchanged int64 `bun:"unchanged" json:"unchanged"`
	Duplicate int64 `bun:"duplicate" json:"duplicate"`
	Rejected  int64 `bun:"rejected" json:"rejected"`
}

// Counters returns the counts as the counters of a task or a run.
func (b Counts) Counters() models.Counters {
	return models.Counters{
		"read": b.Read, "inserted": b.Inserted, "updated": b.Updated,
		"unchanged": b.Unchanged, "duplicate": b.Duplicate, "rejected": b.Rejected,
	}
}

// CountsOf is the reverse of Counters. It returns nil for the counters of work that reads no files.
func CountsOf(c models.Counters) *Counts {
	for name := range (Counts{}).Counters() {
		if _, counted := c[name]; !counted {
			return nil
		}
	}
	return &Counts{c["read"], c["inserted"], c["updated"], c["unchanged"], c["duplicate"], c["rejected"]}
}

// Archive is what was last read at a URI, and how far it has merged.
type Archive struct {
	bun.BaseModel `bun:"table:sluice.archive,alias:archive" json:"-"`

	FileID      string    `bun:"file_id" json:"id"`
	URI         string    `bun:"uri,pk" json:"uri"`
	Name        string    `bun:"name" json:"name"`
	Origin      string    `bun:"origin" json:"-"`
	Type        string    `bun:"type" json:"type"`
	State       State     `bun:"state" json:"state"`
	Size        int64     `bun:"size,scanonly" json:"size"`
	Dropped     bool      `bun:"is_delete,scanonly" json:"bytes_dropped"`
	Fingerprint string    `bun:"fingerprint" json:"-"`
	Timezone    string    `bun:"timezone" json:"timezone"`
	Encoding    string    `bun:"encoding" json:"encoding,omitempty"`
	Sheet       string    `bun:"sheet" json:"sheet,omitempty"`
	Dates       string    `bun:"dates" json:"dates,omitempty"`
	Decimal     string    `bun:"decimal_mark" json:"decimal,omitempty"`
	PageSize    int       `bun:"page_size" json:"-"`
	MaxRejected int       `bun:"max_rejected" json:"-"`
	Published   time.Time `bun:"publish_datetime" json:"-"`
	Generation  int       `bun:"generation" json:"-"`
	Replaces    bool      `bun:"replaces" json:"-"`
	Pages       int       `bun:"pages" json:"pages"`
	PagesMerged int       `bun:"pages_merged" json:"pages_merged"`
	Counts
	// IgnoredHeaders are those that name no column, as the file spells them.
	IgnoredHeaders []string `bun:"ignored_headers,array" json:"ignored_headers,omitempty"`

	Error   string    `bun:"error,nullzero" json:"error,omitempty"`
	Warning string    `bun:"warning,nullzero" json:"warning,omitempty"`
	Created time.Time `bun:"create_datetime,nullzero" json:"created_at"`
	Changed time.Time `bun:"update_datetime,nullzero" json:"updated_at"`
}

// DataDownload is the row of task_data_download that describes a *_DATA_DOWNLOAD task.
type DataDownload struct {
	bun.BaseModel `bun:"table:sluice.task_data_download"`

	ID       string          `bun:"id,pk"`
	Type     string          `bun:"type"`
	Username string          `bun:"username,nullzero"`
	RepoName string          `bun:"repo_name,nullzero"`
	Datetime time.Time       `bun:"datetime,nullzero"`
	Config   json.RawMessage `bun:"config,type:jsonb"`
	FileID   string          `bun:"data_id,nullzero"`
	Seq      int             `bun:"seq"`
}

// Cursor returns the paging cursor that follows this row.
func (a Archive) Cursor() string { return a.URI }
