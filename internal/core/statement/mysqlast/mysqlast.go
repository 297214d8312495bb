// Package mysqlast parses a statement of MySQL's, with TiDB's parser.
package mysqlast

import (
	"fmt"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser's values, without all of TiDB
)

// Parse returns its tree. Those values panic on a number of over 81 digits, which is an error here.
func Parse(sql string) (node ast.StmtNode, err error) {
	defer func() {
		if value := recover(); value != nil {
			node, err = nil, fmt.Errorf("the parser has failed: %v", value)
		}
	}()
	return parser.New().ParseOneStmt(sql, "", "")
}
