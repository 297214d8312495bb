package overview

import (
	"context"
	"fmt"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
)

// ConditionKind says what is wrong, and so what a Condition's subject and count are.
type ConditionKind string

// Condition is something that is wrong now, whatever the last runs say. It ends when its cause does.
type Condition struct {
	Kind    ConditionKind `bun:"-" json:"kind"`
	Subject string        `bun:"subject" json:"subject"`
	Count   int64         `bun:"count" json:"count"`
	// Detail is the cause, of one of them where there are several.
	Detail string `bun:"detail" json:"detail,omitempty"`
}

// ConditionQuery finds the conditions of one kind. Its SQL selects a subject, a count and perhaps a detail. It is given the
// time before which a trouble is forgotten as ?0, and the default tenant as ?1.
type ConditionQuery struct {
	Kind ConditionKind
	SQL  string
}

func conditions(ctx context.Context, db bun.IDB, queries []ConditionQuery) ([]Condition, error) {
	all := []Condition{}
	for _, query := range queries {
		var found []Condition
		if err := db.NewRaw(query.SQL, time.Now().Add(-troubleLasts), access.DefaultTenant).Scan(ctx, &found); err != nil {
			return nil, fmt.Errorf("look for %s: %w", query.Kind, err)
		}
		for _, condition := range found {
			condition.Kind = query.Kind
			all = append(all, condition)
		}
	}
	return all, nil
}
