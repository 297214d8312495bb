package console

import (
	"slices"
	"unicode"

	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/feature/graphs/review"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/models"
)

// merger is some entities, and what they may be merged into: others of their task, and published nodes.
type merger struct {
	Report     *review.Report
	Merging    []models.Candidate
	Candidates []models.Candidate
	Nodes      []graph.Node
	Next       string
}

func mergePage(v *visit) (err error) {
	var m merger
	if m.Report, err = v.report(); err != nil {
		return err
	}
	ids := v.r.Form["ids"]
	if len(ids) == 0 || len(ids) > pageRows {
		return fault.Usage.New("%s", v.pages.say("Select some candidates first."))
	}
	for _, id := range ids {
		c, err := v.Reviews.Candidate(v.ctx, v.actor, id)
		if err != nil {
			return err
		}
		if m.Merging = append(m.Merging, *c); c.Kind != models.Entity || c.Code != m.Merging[0].Code {
			return fault.Invalid.New("%s", v.pages.say("Only entities of one code are merged. Relations follow their ends."))
		}
	}
	names := []string{v.form("name")}
	if names[0] == "" {
		names = []string{stem(m.Merging[0].Name), ""}
	}
	offered := map[string]bool{}
	for _, c := range m.Merging {
		offered[c.Key] = true
	}
	for _, name := range names {
		if err := m.offer(v, name, offered); err != nil {
			return err
		}
	}
	if m.Next = v.form("back"); !ownPath.MatchString(m.Next) {
		m.Next = extractionPath(m.Report.ID) + "/review"
	}
	return v.show("merge", v.pages.say("Merge into…"), m)
}

// stem is how a name begins. Other names that have it are the likeliest to mean the same, and are offered first.
func stem(name string) string {
	runes, length := []rune(name), 4
	if slices.ContainsFunc(runes, func(r rune) bool { return unicode.Is(unicode.Han, r) }) {
		length = 2
	}
	return string(runes[:min(length, len(runes))])
}

// offer adds those with a part of a name, whose uids are not yet offered.
func (m *merger) offer(v *visit, name string, offered map[string]bool) error {
	code, page := m.Merging[0].Code, paging.Request{Limit: pageRows}
	candidates, err := v.Reviews.Candidates(v.ctx, v.actor, m.Report.ID, review.Filter{
		Selection: review.Selection{Kind: models.Entity, Code: code, Name: name}, Request: page,
	})
	if err != nil {
		return err
	}
	for _, c := range candidates {
		if !offered[c.UID] && (c.Status == models.CandidatePending || c.Status == models.CandidateApproved) {
			m.Candidates, offered[c.UID] = append(m.Candidates, c), true
		}
	}
	nodes, err := v.Graphs.Nodes(v.ctx, v.actor, graph.Filter{Graph: m.Report.Graph, Code: code, Name: name, Request: page})
	for _, node := range nodes {
		if !offered[node.UID] {
			m.Nodes, offered[node.UID] = append(m.Nodes, node), true
		}
	}
	return err
}

func mergeCandidates(v *visit) error {
	report, err := v.report()
	if err != nil {
		return err
	}
	into := v.form("into")
	if uid := v.form("node"); uid != "" {
		node, err := v.Graphs.Neighbourhood(v.ctx, v.actor, uid, 1)
		if err != nil {
			return err
		}
		if len(node.Supports) == 0 {
			return fault.Conflict.New("%s", v.pages.say("Only an edge keeps that node in the graph, so nothing can be merged into it."))
		}
		into = node.Supports[0].CandidateID
	}
	_, err = v.Reviews.Decide(v.ctx, v.actor, review.Merge, review.Decision{ExtractionID: report.ID, IDs: v.r.Form["ids"], Into: into, Revision: v.revision()})
	return v.then(v.next(), err)
}
