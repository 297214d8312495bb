// Package record says what the four record types hold, and turns a sheet's rows into rows of their source tables.
//
// The types differ only in data: their columns, their key and their rank. A row comes out encoded for PostgreSQL's
// binary COPY, or is rejected with its column and reason; nothing that passes here can fail in the database.
package record

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Type is one kind of record.
type Type struct {
	// Name is also that of its main table and of its archives.
	Name string
	// Key is the column of the source table that says which job or company a row is about.
	Key string
	// Columns are what a file may hold. The key is, or is made from, the first.
	Columns []Column
	// Freshness, if set, is a column that ranks rows before their publish_datetime does.
	Freshness string
	// Version is the newest version of the file layout that is known.
	Version int

	DownloadTask, MergeTask string
}

// Column is one column of a file.
type Column struct {
	Name   string
	Header string // as exported files have it; a file may also use Name
	Alias  string // one more name for it
	format format
}

const (
	published = "publish_datetime"
	tagList   = "tags"
)

// Types lists the record types.
func Types() []*Type { return []*Type{Job, Company, JobTag, CompanyTag} }

// Named returns the type of that name.
func Named(name string) (*Type, error) {
	for _, t := range Types() {
		if strings.EqualFold(t.Name, strings.TrimSpace(name)) {
			return t, nil
		}
	}
	return nil, fmt.Errorf("%q is not a record type: choose job, company, job_tag or company_tag", name)
}

// SourceTable returns the name of the table that keeps every source's rows.
func (t *Type) SourceTable() string { return t.Name + "_source" }

// IsTag reports whether a row of the type is a list of tags, which is stored as one source row for each tag.
func (t *Type) IsTag() bool { return t.index(tagList) >= 0 }

// Tags returns the type that holds the tags of a job or a company, and nil for any other type.
func (t *Type) Tags() *Type { return map[*Type]*Type{Job: JobTag, Company: CompanyTag}[t] }

// StoredColumns lists the file's columns that the source table keeps under their own names, beside the key.
func (t *Type) StoredColumns() []string {
	var names []string
	for _, column := range t.Columns {
		if t.stores(column) {
			names = append(names, column.Name)
		}
	}
	return names
}

func (t *Type) stores(column Column) bool { return column.Name != t.Key && column.Name != tagList }

// SourceColumns lists the source table's columns in the order in which a Record encodes them.
func (t *Type) SourceColumns() []string {
	names := append([]string{"id", t.Key, "uri"}, t.StoredColumns()...)
	if t.IsTag() {
		names = append(names, "tag_id", "tag_name", "seq")
	}
	return names
}

func (t *Type) index(name string) int {
	return slices.IndexFunc(t.Columns, func(column Column) bool { return column.Name == name })
}

// keyOf makes a row's key from the value of its first column.
func (t *Type) keyOf(value string) string {
	if t.Columns[0].Name == t.Key {
		return value
	}
	return CompanyID(value)
}

// CompanyID returns the id of the company with that name. Full-width and ASCII brackets give the same id.
func CompanyID(name string) string {
	return Hash(strings.ReplaceAll(strings.ReplaceAll(name, "（", "("), "）", ")"))
}

// MaxURIBytes is the length of the column uri.
const MaxURIBytes = 255

// URI returns the URI of one of a contributor's sources.
func URI(contributor, host, path string) string {
	return (&url.URL{Scheme: "data", User: url.User(contributor), Host: host, Path: path}).String()
}

// Contributor is the user in a URI, or in the start of one.
func Contributor(uri string) string {
	user, _, _ := strings.Cut(strings.TrimPrefix(uri, "data://"), "@")
	if plain, err := url.PathUnescape(user); err == nil {
		return plain
	}
	return user
}

// Hash is the SHA-256 of text, in lower-case hex.
func Hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
