package dataset

import (
	"encoding/json"

	"github.com/sluice/sluice/internal/core/rule"
)

// Layout writes records that have the same fields.
type Layout struct{ labels [][]byte }

// LayoutOf is that of those fields, in their order.
func LayoutOf(fields []rule.Field) (l Layout) {
	for _, field := range fields {
		name, _ := json.Marshal(field.Name) // text always encodes
		l.labels = append(l.labels, append(name, ':'))
	}
	return l
}

// Append adds the record of those values, which are JSON, or nil for NULL.
func (l Layout) Append(to []byte, values [][]byte) []byte {
	to = append(to, '{')
	for i, value := range values {
		if i > 0 {
			to = append(to, ',')
		}
		if value == nil {
			value = []byte("null")
		}
		to = append(append(to, l.labels[i]...), value...)
	}
	return append(to, '}')
}
