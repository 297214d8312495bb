// Package mysqlast parses a statement of MySQL's, with TiDB's parser.
package mysqlast

import (
	"fmt"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser's values, without all of TiDB
)

// Parse returns a statement's syntax tree. The parser's test_driver panics on a number of over 81 digits, which Parse returns as an error.
func Parse(sql string) (node ast.StmtNode, err error) {
	defer func() {
		if value := recover(); value != nil {
			node, err = nil, fmt.Errorf("the parser has failed: %v", value)
		}
	}()
	return parser.New().ParseOneStmt(sql, "", "")
}
