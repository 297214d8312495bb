package flows

import (
	"encoding/json"
	"slices"

	"github.com/sluice/sluice/internal/feature/flows/flow"
	"github.com/sluice/sluice/internal/shell/console"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler/schedule"
)

// The measures of a flow's drawing, in pixels.
const (
	boxHead, memberHeight, boxFoot = 50, 22, 8
	membersDrawn                   = 12
)

// drawing lays a flow's groups out from left to right, each in the column after the groups that it waits for.
type drawing struct {
	Width, Height int
	Boxes         []box
	Edges         []console.Edge
}

type box struct {
	flow.Node
	X, Y, Width, Height int
	Lines               []memberLine
	// More is the number of members that have no line.
	More, MoreY int
}

type memberLine struct {
	flow.Member
	Y int
}

func drawFlow(g flow.Graph) *drawing {
	if len(g) == 0 {
		return nil
	}
	d, shapes := &drawing{Boxes: make([]box, len(g))}, make([]console.Shape, len(g))
	for i, node := range g {
		d.Boxes[i] = boxOf(node)
		shapes[i].Height = d.Boxes[i].Height
		for _, name := range node.After {
			shapes[i].After = append(shapes[i].After, slices.IndexFunc(g, func(other flow.Node) bool { return other.Name == name }))
		}
	}
	d.Width, d.Height = console.LayOut(shapes)
	for i, s := range shapes {
		d.Boxes[i].X, d.Boxes[i].Y = s.X, s.Y
		for _, path := range s.Paths {
			d.Edges = append(d.Edges, console.Edge{Path: path, Loose: g[i].When == schedule.Finished})
		}
	}
	return d
}

func boxOf(node flow.Node) box {
	b := box{Node: node, Width: console.BoxWidth, More: max(0, len(node.Members)-membersDrawn)}
	y := boxHead + memberHeight/2
	for _, member := range node.Members[:len(node.Members)-b.More] {
		b.Lines, y = append(b.Lines, memberLine{member, y}), y+memberHeight
	}
	if b.MoreY = y; b.More > 0 {
		y += memberHeight
	}
	b.Height = y - memberHeight/2 + boxFoot
	return b
}

// drawingOf draws a version of a flow with the states of its last run. If that run had another shape, every group is drawn as waiting.
func (p pages) drawingOf(v *console.Visit, r *models.Resource, runs []console.ListedRun) (*drawing, error) {
	var spec flow.Spec
	if err := json.Unmarshal(r.Spec, &spec); err != nil {
		return nil, err
	}
	graph := flow.GraphOf(spec.Groups)
	if len(runs) > 0 {
		report, err := p.Runs.Report(v.Context, v.Actor, runs[0].ID)
		if err != nil {
			return nil, err
		}
		if last := groupsOf(report); last.SameShape(graph) {
			graph = last
		}
	}
	return drawFlow(graph), nil
}
