package pipeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/scheduler/schedule"
)

const (
	maxSourceTables = 1000
	maxNameBytes    = 63 // PostgreSQL would cut a longer one
)

// Spec is the spec of a Pipeline.
type Spec struct {
	Source string `json:"source"`
	// Target is left out for Sluice's own database, and Schema for the pipeline's name.
	Target   string   `json:"target,omitempty"`
	Schema   string   `json:"schema,omitempty"`
	Mode     Mode     `json:"mode,omitempty"`
	StartAt  string   `json:"startAt,omitempty"`
	OnDelete OnDelete `json:"onDelete,omitempty"`
	NameCase NameCase `json:"nameCase,omitempty"`
	ApplyDDL *bool    `json:"applyDDL,omitempty"`
	Tables   []Table  `json:"tables"`
	// Continuous is a shorthand for the schedule's field, and is stored there.
	Continuous bool `json:"continuous,omitempty"`
	resource.Runnable
}

// Table is a target table and what fills it: a table, a group of shards, or a query.
type Table struct {
	From  resource.OneOrMore `json:"from,omitempty"`
	Query string             `json:"query,omitempty"`
	To    string             `json:"to,omitempty"`
	// Columns gives some another name in the target. One that is given none is left out.
	Columns map[string]string `json:"columns,omitempty"`
	Key     []string          `json:"key,omitempty"`
	Write   Write             `json:"write,omitempty"`
}

// Mode says what a run does.
type Mode string

// The modes. The first is the default.
const (
	FullAndIncremental Mode = "full+incremental"
	Incremental        Mode = "incremental"
	Full               Mode = "full"
)

// OnDelete says what the target does with a row that is deleted in the source.
type OnDelete string

// The policies. The first is the default.
const (
	DeleteRow OnDelete = "delete"
	MarkRow   OnDelete = "mark"
	KeepRow   OnDelete = "ignore"
)

// NameCase is the letter case of the names that the target takes from the source.
type NameCase string

// The cases. The first is the default.
const (
	Lower NameCase = "lower"
	Upper NameCase = "upper"
	Keep  NameCase = "keep"
)

// Write says how a query's rows meet those that are there. Replace, which a table takes too, also lets the pipeline empty a target
// table that it has not made.
type Write string

// The ways to write. The default is Upsert if there is a key, and otherwise Replace.
const (
	Upsert  Write = "upsert"
	Append  Write = "append"
	Replace Write = "replace"
)

// UnmarshalText refuses an unknown value.
func (m *Mode) UnmarshalText(text []byte) error {
	return fault.ParseChoice(m, text, FullAndIncremental, Incremental, Full)
}

// UnmarshalText refuses an unknown value.
func (o *OnDelete) UnmarshalText(text []byte) error {
	return fault.ParseChoice(o, text, DeleteRow, MarkRow, KeepRow)
}

// UnmarshalText refuses an unknown value.
func (n *NameCase) UnmarshalText(text []byte) error {
	return fault.ParseChoice(n, text, Lower, Upper, Keep)
}

// UnmarshalText refuses an unknown value.
func (w *Write) UnmarshalText(text []byte) error {
	return fault.ParseChoice(w, text, Upsert, Append, Replace)
}

func (n NameCase) of(name string) string {
	switch n {
	case Upper:
		return strings.ToUpper(name)
	case Keep:
		return name
	default:
		return strings.ToLower(name)
	}
}

// schemaOf is the target's schema, for a pipeline of that name.
func (s *Spec) schemaOf(name string) string { return cmp.Or(s.Schema, s.NameCase.of(name)) }

// targetOf is the name of a table in the target.
func (s *Spec) targetOf(t Table) string {
	if t.To != "" || len(t.From) == 0 {
		return t.To
	}
	return s.NameCase.of(t.From[0][strings.LastIndex(t.From[0], ".")+1:])
}

func (s *Spec) mode() Mode { return cmp.Or(s.Mode, FullAndIncremental) }

func (s *Spec) logged() bool {
	return s.Mode != Full && slices.ContainsFunc(s.Tables, func(t Table) bool { return t.Query == "" })
}

func (s *Spec) appliesDDL() bool { return s.ApplyDDL == nil || *s.ApplyDDL }

func (s *Spec) continuous() bool { return s.Schedule != nil && s.Schedule.Continuous }

func check(s *Spec, c *resource.Checker) {
	if s.Source == "" {
		c.Problem("source", "it is required: a Connection of the driver postgres or mysql")
	} else {
		c.Refers("source", connection.KindName, s.Source)
	}
	if s.Target != "" {
		c.Refers("target", connection.KindName, s.Target)
	}
	if s.Continuous {
		s.Schedule = cmp.Or(s.Schedule, &schedule.Rule{})
		s.Schedule.Continuous, s.Continuous = true, false
	}
	if s.StartAt != "" && s.Mode != Incremental {
		c.Problem("startAt", "it is for the mode incremental: the others begin with a copy")
	}
	if len(s.Tables) == 0 {
		c.Problem("tables", "it is required, as in [{from: leads}]")
	} else if s.continuous() && !s.logged() {
		c.Problem("schedule", "a pipeline that only copies has no log to follow: give it every or cron in place of continuous")
	}
	sources, targets := map[string]bool{}, map[string]bool{}
	for i, t := range s.Tables {
		place := fmt.Sprintf("tables[%d].", i)
		s.checkTable(t, place, c)
		for _, from := range t.From {
			if sources[from] {
				c.Problem(place+"from", "%s is named twice", from)
			}
			sources[from] = true
		}
		if to := s.targetOf(t); targets[to] && to != "" {
			c.Problem(place+"to", "two tables would become %s: give one another name, or list both in one from, as a group", to)
		}
		targets[s.targetOf(t)] = true
	}
	if max(len(sources), len(s.Tables)) > maxSourceTables {
		c.Problem("tables", "there may be at most %d, counting each shard", maxSourceTables)
	}
}

func (s *Spec) checkTable(t Table, place string, c *resource.Checker) {
	switch query := t.Query != ""; {
	case query == (len(t.From) > 0) || slices.Contains(t.From, ""):
		c.Problem(place+"from", "give either from, with a table or a list of them, or query")
	case t.To == "" && len(t.From) != 1:
		c.Problem(place+"to", "it is required for a query or a group")
	case strings.Contains(t.Query, "${"):
		c.Problem(place+"query", "it can hold neither a parameter nor a secret")
	case !query && t.Write != "" && t.Write != Replace:
		c.Problem(place+"write", "%s is for a query: onDelete says what a table keeps", t.Write)
	case !query && t.Key != nil && s.Mode != Full:
		c.Problem(place+"key", "the log names rows by the source's own key: key is for a query, or the mode full")
	case t.Write == Upsert && len(t.Key) == 0:
		c.Problem(place+"key", "an upsert needs it")
	case query && s.continuous():
		c.Warn("%s is filled by a query, which a continuous pipeline runs only when it starts", t.To)
	}
	if problem := nameProblem(s.targetOf(t)); problem != "" {
		c.Problem(place+"to", "%s", problem)
	}
	for from, to := range t.Columns {
		if problem := nameProblem(to); problem != "" {
			c.Problem(place+"columns."+from, "%s", problem)
		}
	}
}

func nameProblem(name string) string {
	switch {
	case len(name) > maxNameBytes:
		return fmt.Sprintf("%s is over PostgreSQL's limit of %d bytes for a name", name, maxNameBytes)
	case slices.Contains([]string{savepointTable, rejectedTable, shardColumn, deletedColumn}, name):
		return name + " is a name that pipelines use themselves"
	}
	return ""
}
