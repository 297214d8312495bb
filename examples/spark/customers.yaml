# Tags the big spenders in a Parquet table who have stopped ordering. With a Spark Connect server (docs/spark.md) that has
# the table of customers.sql:
#
#   export SLUICE_SECRET_LAKE_URL=sc://127.0.0.1:15002
#   sluice apply -f examples/spark
#   sluice preview audience/win-back
#   sluice run audience/win-back
kind: Connection
name: lake
spec: {driver: spark, url: "${secret:LAKE_URL}"}
---
kind: Dataset
name: customers
spec:
  connection: lake
  table: shop.customers
  key: id
  fields:
    - {name: name, type: string}
    - {name: city, column: address.city, type: string}
    - {name: spent, type: number}
    - {name: lastOrder, column: last_order, type: datetime}
---
kind: Audience
name: win-back
spec:
  dataset: customers
  rule:
    combinator: and
    rules:
      - {field: city, operator: in, value: [上海, 杭州]}
      - {field: spent, operator: ">=", value: 5000}
      - {field: lastOrder, operator: "<", value: {mode: relative, anchor: startOfDay, offset: -90, unit: day}}
  onEnter: [{action: tag, with: {tag: win-back}}]
  onLeave: [{action: untag, with: {tag: win-back}}]
  schedule: {cron: "0 6 * * *"}
