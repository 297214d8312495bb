# Tags the good customers in a MySQL database who have stopped ordering:
#
#   mysql shop < examples/mysql/customers.sql
#   export SLUICE_SECRET_SHOP_URL=mysql://user:password@localhost:3306/shop   # for the workers too
#   sluice apply -f examples/mysql
#   sluice preview audience/win-back
#   sluice run audience/win-back
kind: Connection
name: shop
spec: {driver: mysql, url: "${secret:SHOP_URL}"}
---
kind: Dataset
name: customers
spec:
  connection: shop
  table: customers
  key: id
  fields:
    - {name: name, type: string}
    - {name: level, type: string}
    - {name: spent, type: number}
    - {name: lastOrder, column: last_order, type: datetime}
    - {name: city, column: profile.city, type: string}
    - {name: channels, column: profile.channels, type: list}
---
kind: Audience
name: win-back
description: Good customers who take mail, and have not ordered for 30 days
spec:
  dataset: customers
  rule:
    combinator: and
    rules:
      - combinator: or
        rules:
          - {field: level, operator: "=", value: gold}
          - {field: spent, operator: ">=", value: 5000}
      - {field: channels, operator: contains, value: mail}
      - {field: lastOrder, operator: "<", value: {mode: relative, anchor: startOfDay, offset: -30, unit: day}}
  onEnter: [{action: tag, with: {tag: win-back}}]
  onLeave: [{action: untag, with: {tag: win-back}}]
  schedule: {cron: "0 9 * * *"}
