package neo4j

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/feature/graphs/graph"
)

// The constraints also create the indexes that MERGE and MATCH use.
const (
	uniqueStamps = `CREATE CONSTRAINT sluice_graph IF NOT EXISTS FOR (g:_SluiceStamp) REQUIRE g.sluice_graph IS UNIQUE`
	uniqueNodes  = `CREATE CONSTRAINT sluice_node IF NOT EXISTS FOR (n:_Sluice) REQUIRE (n.sluice_tenant, n.sluice_uid) IS UNIQUE`
)

// lockStamp locks a graph's stamp node. The first installation to write a graph owns it, and any other gets the count 0. Neo4j takes no
// lock for a read, so the statement sets and removes a property, which locks the node until the transaction ends.
const lockStamp = `
	MERGE (g:_SluiceStamp {sluice_graph: $graph})
	ON CREATE SET g.sluice_installation = $installation
	SET g.sluice_lock = true
	REMOVE g.sluice_lock
	WITH g WHERE g.sluice_installation = $installation
	RETURN count(*)`

const raiseStamp = `
	MATCH (g:_SluiceStamp {sluice_graph: $graph})
	WHERE coalesce(g.sluice_stamp, 0) <= $stamp
	SET g.sluice_stamp = $stamp
	RETURN count(*)`

const deleteNodes = `
	UNWIND $rows AS row
	MATCH (n:_Sluice {sluice_tenant: $tenant, sluice_uid: row.uid})
	DETACH DELETE n`

// mergeNodes never has to remove an old label, because a uid is derived from the code.
const mergeNodes = `
	UNWIND $rows AS row
	MERGE (n:_Sluice {sluice_tenant: $tenant, sluice_uid: row.uid})
	SET n = row.properties, n:%s`

// matchEnds finds an edge through its ends, which avoids an index for each relationship type.
const matchEnds = `
	UNWIND $rows AS row
	MATCH (a:_Sluice {sluice_tenant: $tenant, sluice_uid: row.from})
	MATCH (b:_Sluice {sluice_tenant: $tenant, sluice_uid: row.to})`

const deleteEdges = matchEnds + `
	MATCH (a)-[r:%s {sluice_tenant: $tenant, sluice_uid: row.uid}]->(b)
	DELETE r`

const mergeEdges = matchEnds + `
	MERGE (a)-[r:%s {sluice_tenant: $tenant, sluice_uid: row.uid}]->(b)
	SET r = row.properties
	RETURN count(DISTINCT row.uid)`

// A sweep deletes only what carries its graph's id, since anything unmarked may belong to another installation. Neo4j uses the index only
// if a statement has a condition on both of its properties.
const sweepEdges = `
	MATCH (n:_Sluice {sluice_tenant: $tenant})-[r {sluice_graph: $graph}]->()
	WHERE n.sluice_uid IS NOT NULL AND coalesce(r.sluice_stamp, 0) < $before
	WITH r LIMIT $limit
	DELETE r
	RETURN count(*)`

const sweepNodes = `
	MATCH (n:_Sluice {sluice_tenant: $tenant, sluice_graph: $graph})
	WHERE n.sluice_uid IS NOT NULL AND coalesce(n.sluice_stamp, 0) < $before
	WITH n LIMIT $limit
	DETACH DELETE n
	RETURN count(*)`

// step is one statement, with the rows of a batch that it writes.
type step struct {
	statement string
	rows      []map[string]any
	// needsEnds is true if the statement skips the rows that lack an end, and returns how many it wrote.
	needsEnds bool
}

// stepsOf returns one step for each code, because a label or a relationship type cannot be a parameter.
func stepsOf(batch graph.Batch) ([]*step, error) {
	nodes, edges := &stepBuilder{}, &stepBuilder{}
	for _, node := range batch.Nodes {
		if err := nodes.addNode(batch.Graph, node); err != nil {
			return nil, fmt.Errorf("node %s: %w", node.UID, err)
		}
	}
	for _, edge := range batch.Edges {
		if err := edges.addEdge(batch.Graph, edge); err != nil {
			return nil, fmt.Errorf("edge %s: %w", edge.UID, err)
		}
	}
	return slices.Concat(nodes.steps, edges.steps), nil
}

type stepBuilder struct {
	steps []*step
	byKey map[stepKey]*step
}

type stepKey struct{ template, code string }

func (p *stepBuilder) addNode(g graph.Graph, node graph.Node) error {
	if node.Gone {
		return p.add(stepKey{template: deleteNodes}, map[string]any{"uid": node.UID})
	}
	properties, err := propertiesOf(g, node.UID, node.Code, node.Properties)
	if err != nil {
		return err
	}
	properties[nameKey] = node.Name
	return p.add(stepKey{mergeNodes, node.Code}, map[string]any{"uid": node.UID, "properties": properties})
}

func (p *stepBuilder) addEdge(g graph.Graph, edge graph.Edge) (err error) {
	row := map[string]any{"uid": edge.UID, "from": edge.From, "to": edge.To}
	if edge.Gone {
		return p.add(stepKey{deleteEdges, edge.Code}, row)
	}
	if row["properties"], err = propertiesOf(g, edge.UID, edge.Code, edge.Properties); err != nil {
		return err
	}
	return p.add(stepKey{mergeEdges, edge.Code}, row)
}

func (p *stepBuilder) add(key stepKey, row map[string]any) error {
	s := p.byKey[key]
	if s == nil {
		s = &step{statement: key.template, needsEnds: key.template == mergeEdges}
		if key.template != deleteNodes {
			// A code has neither a backtick nor a backslash, and so cannot leave its quotes.
			if !graph.IsCode(key.code) {
				return fmt.Errorf("%q is not a code: %s", key.code, graph.CodeRule)
			}
			s.statement = fmt.Sprintf(key.template, "`"+key.code+"`")
		}
		if p.byKey == nil {
			p.byKey = map[stepKey]*step{}
		}
		p.byKey[key], p.steps = s, append(p.steps, s)
	}
	s.rows = append(s.rows, row)
	return nil
}
