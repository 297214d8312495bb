package graphs

import (
	"slices"
	"unicode"

	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/feature/graphs/review"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/internal/shell/console"
)

// mergeView is the data of the merge page: the entities to merge, and the candidates and published nodes that they may be merged into.
type mergeView struct {
	Report     *review.Report
	Merging    []review.Candidate
	Candidates []review.Candidate
	Nodes      []graph.Node
	Next       string
}

func (p pages) mergePage(v *console.Visit) (err error) {
	var m mergeView
	if m.Report, err = p.report(v); err != nil {
		return err
	}
	ids := v.Request.Form["ids"]
	if len(ids) == 0 || len(ids) > console.RowsPerPage {
		return fault.Usage.New("%s", v.Say("Select some candidates first."))
	}
	for _, id := range ids {
		c, err := p.Reviews.Candidate(v.Context, v.Actor, id)
		if err != nil {
			return err
		}
		if m.Merging = append(m.Merging, *c); c.Kind != extraction.Entity || c.Code != m.Merging[0].Code {
			return fault.Invalid.New("%s", v.Say("Only entities of one code are merged. Relations follow their ends."))
		}
	}
	names := []string{v.Form("name")}
	if names[0] == "" {
		names = []string{namePrefix(m.Merging[0].Name), ""}
	}
	offered := map[string]bool{}
	for _, c := range m.Merging {
		offered[c.Key] = true
	}
	for _, name := range names {
		if err := p.addMergeTargets(v, &m, name, offered); err != nil {
			return err
		}
	}
	if m.Next = v.Form("back"); !console.LocalPath.MatchString(m.Next) {
		m.Next = extractionPath(m.Report.ID) + "/review"
	}
	return v.Show("merge", v.Say("Merge into…"), m)
}

// namePrefix returns the start of a name. Names that contain it are the most likely duplicates, so the page offers them first.
func namePrefix(name string) string {
	runes, length := []rune(name), 4
	if slices.ContainsFunc(runes, func(r rune) bool { return unicode.Is(unicode.Han, r) }) {
		length = 2
	}
	return string(runes[:min(length, len(runes))])
}

// addMergeTargets adds the candidates and nodes whose names contain name. It skips the uids that are already in offered.
func (p pages) addMergeTargets(v *console.Visit, m *mergeView, name string, offered map[string]bool) error {
	code, page := m.Merging[0].Code, paging.Request{Limit: console.RowsPerPage}
	candidates, err := p.Reviews.Candidates(v.Context, v.Actor, m.Report.ID, review.Filter{
		Selection: review.Selection{Kind: extraction.Entity, Code: code, Name: name}, Request: page,
	})
	if err != nil {
		return err
	}
	for _, c := range candidates {
		if !offered[c.UID] && (c.Status == review.CandidatePending || c.Status == review.CandidateApproved) {
			m.Candidates, offered[c.UID] = append(m.Candidates, c), true
		}
	}
	nodes, err := p.Graphs.Nodes(v.Context, v.Actor, graph.Filter{Graph: m.Report.Graph, Code: code, Name: name, Request: page})
	for _, node := range nodes {
		if !offered[node.UID] {
			m.Nodes, offered[node.UID] = append(m.Nodes, node), true
		}
	}
	return err
}

func (p pages) mergeCandidates(v *console.Visit) error {
	report, err := p.report(v)
	if err != nil {
		return err
	}
	into := v.Form("into")
	if uid := v.Form("node"); uid != "" {
		node, err := p.Graphs.Neighbourhood(v.Context, v.Actor, uid, 1)
		if err != nil {
			return err
		}
		if len(node.Supports) == 0 {
			return fault.Conflict.New("%s", v.Say("Only an edge keeps that node in the graph, so nothing can be merged into it."))
		}
		into = node.Supports[0].CandidateID
	}
	_, err = p.Reviews.Decide(v.Context, v.Actor, review.Merge, review.Decision{ExtractionID: report.ID, IDs: v.Request.Form["ids"], Into: into, Revision: revision(v)})
	return v.RedirectOrFail(v.NextPath(), err)
}
