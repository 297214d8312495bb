package graph

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"unicode"

	"github.com/google/uuid"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/paging"
)

// Cursor returns the paging cursor that continues a list after this node.
func (n Node) Cursor() string { return n.UID }

// Filter selects nodes. An empty field matches all nodes.
type Filter struct {
	Graph, Code string
	// Name matches any part of a node's name, ignoring case.
	Name string
	paging.Request
}

// Contains returns the SQL condition that a column contains text, ignoring case. It avoids SQL's lower, which handles only ASCII in the
// locale C.
func Contains(column bun.Ident, text string) schema.QueryAppender {
	if text == "" {
		return bun.Safe("true")
	}
	var from, to []rune
	chosen := map[rune]rune{} // for each letter, the case in which the text first has it
	folded := strings.Map(func(r rune) rune {
		if _, known := chosen[r]; !known {
			chosen[r] = r
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				chosen[other], from, to = r, append(from, other), append(to, r)
			}
		}
		return chosen[r]
	}, connect.Text(text))
	return bun.SafeQuery("strpos(translate(?, ?, ?), ?) > 0", column, string(from), string(to), folded)
}

// nodeOrder sorts by name. Its first key is a prefix of the name, because a whole name may not fit in the index.
const nodeOrder = "left(name, 255), name, uid"

// Nodes lists the published nodes by name. Like Neighbourhood, it reads the confirm tables, so it works for any target.
func (s *Service) Nodes(ctx context.Context, actor access.Actor, filter Filter) ([]Node, error) {
	if err := actor.RequireInTenant(access.Viewer); err != nil {
		return nil, err
	}
	nodes := []Node{}
	query := s.DB.NewSelect().Table("sluice.kg_entity_confirm").Column("uid", "code", "name", "properties").
		Where("tenant = ? and status = 'PUBLISHED'", actor.Tenant.String()).OrderExpr(nodeOrder).Limit(int64(filter.Limit))
	if filter.Graph != "" {
		query.Where("graph = ?", filter.Graph)
	}
	if filter.Code != "" {
		query.Where("code = ?", connect.Text(filter.Code))
	}
	if filter.Name != "" {
		query.Where("?", Contains("name", filter.Name))
	}
	if filter.After != "" {
		after, err := uuid.Parse(filter.After)
		if err != nil {
			return nil, paging.ErrCursor
		}
		query.Where("(?0) > (select ?0 from sluice.kg_entity_confirm where uid = ?1 and tenant = ?2)", bun.Safe(nodeOrder), after.String(), actor.Tenant.String())
	}
	return nodes, query.Scan(ctx, &nodes)
}

// Neighbour is a node at the other end of an edge.
type Neighbour struct {
	Node
	Relation string `bun:"relation" json:"relation"`
	// Outgoing is true if the edge points to the neighbour.
	Outgoing bool `bun:"outgoing" json:"outgoing"`
}

// Support is a published extraction that a node comes from.
type Support struct {
	ExtractionID string `bun:"task_id" json:"task_id"`
	CandidateID  string `bun:"id" json:"candidate_id"`
	Name         string `bun:"name" json:"name"`
	Mentions     int64  `bun:"mentions" json:"mentions"`
	ReviewedBy   string `bun:"reviewed_by" json:"reviewed_by"`
}

// Neighbourhood is a published node, the extractions that support it, and its first neighbours.
type Neighbourhood struct {
	Node
	Graph      string      `bun:"graph" json:"graph"`
	SyncStatus string      `bun:"sync_status" json:"sync_status"`
	Degree     int64       `bun:"degree" json:"degree"`
	Neighbours []Neighbour `bun:"-" json:"neighbours"`
	Supports   []Support   `bun:"-" json:"supports"`
}

const edgesOf = `(
	select code as relation, true as outgoing, to_uid as uid from sluice.kg_relation_candidate where from_uid = ?0 and publish_datetime is not null
	union select code, false, from_uid from sluice.kg_relation_candidate where to_uid = ?0 and publish_datetime is not null) edges`

// Neighbourhood returns a node with up to limit neighbours, which it takes from each kind of edge in turn.
func (s *Service) Neighbourhood(ctx context.Context, actor access.Actor, uid string, limit int) (*Neighbourhood, error) {
	if err := actor.RequireInTenant(access.Viewer); err != nil {
		return nil, err
	}
	db, n := s.DB, &Neighbourhood{Neighbours: []Neighbour{}, Supports: []Support{}}
	parsed, _ := uuid.Parse(uid) // an invalid uid becomes the zero UUID, which matches no node
	err := db.NewRaw(`
		select uid, code, name, properties, graph, sync_status, (select count(*) from `+edgesOf+`) as degree
		from sluice.kg_entity_confirm where uid = ?0 and tenant = ?1 and status = 'PUBLISHED'`, parsed.String(), actor.Tenant.String()).Scan(ctx, n)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, fault.NotFound.New("there is no published node %q", uid)
	}
	if err == nil {
		err = db.NewRaw(`
			select relation, outgoing, uid, code, name, properties
			from (select * from `+edgesOf+` order by row_number() over (partition by relation, outgoing order by uid) limit ?1) first
				join sluice.kg_entity_confirm using (uid)
			order by outgoing, relation, name, uid`, n.UID, limit).Scan(ctx, &n.Neighbours)
	}
	if err == nil {
		err = db.NewRaw(`
			select task_id, id, name, mentions, reviewed_by from sluice.kg_entity_candidate where uid = ? and publish_datetime is not null
			order by publish_datetime desc, id limit ?`, n.UID, limit).Scan(ctx, &n.Supports)
	}
	return n, err
}
