package mysql

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"

	"github.com/sluice/sluice/internal/core/rule"
)

// list is a JSON array.
type list struct{ value string }

// test goes through the items, since json_contains would tell 1 from "1" and, on MariaDB, é from its escape.
func (c list) test(d *dialect, test rule.Condition) string {
	if test.Op == rule.Present {
		return "json_length(" + c.value + ") > 0"
	}
	return fmt.Sprintf("(select count(*) from json_table(%s, '$[*]' columns (item longtext character set utf8mb4 path '$')) items where %s) > 0",
		c.value, d.in(bytesOf("items.item"), "?", test.Values))
}

func (c list) selected() string { return c.value }

func (list) encode(to []byte, value driver.Value) ([]byte, error) {
	var items []json.RawMessage
	if err := json.Unmarshal(appendText(nil, value), &items); err != nil {
		return nil, err
	}
	for i, item := range items {
		if item[0] != '"' && string(item) != "null" {
			items[i], _ = json.Marshal(string(item)) // text always encodes
		}
	}
	encoded, err := json.Marshal(items)
	return append(to, encoded...), err
}
