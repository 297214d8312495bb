# Tags the busy builders in a made-up index of shops. From this folder:
#
#   export SLUICE_SECRET_SEARCH_URL=http://localhost:9200
#   curl -X PUT $SLUICE_SECRET_SEARCH_URL/shops --json @mapping.json
#   curl "$SLUICE_SECRET_SEARCH_URL/shops/_bulk?refresh=true" --json @shops.ndjson
#   sluice apply -f shops.yaml
#   sluice preview audience/busy-shops
#   sluice run audience/busy-shops
kind: Connection
name: search
spec: {driver: opensearch, url: "${secret:SEARCH_URL}"}
---
kind: Dataset
name: shops
spec:
  connection: search
  table: shops # an index, an alias or a pattern
  key: _id
  fields:
    - {name: name, type: string} # matched on name.keyword
    - {name: about, type: string} # analysed text: in records, but in no rule
    - {name: city, column: address.city, type: string}
    - {name: services, type: list}
    - {name: orders, type: number}
    - {name: opened, type: datetime}
---
kind: Audience
name: busy-shops
spec:
  dataset: shops
  rule:
    combinator: and
    rules:
      - {field: name, operator: contains, value: 装修}
      - {field: city, operator: in, value: [北京, 上海]}
      - {field: services, operator: contains, value: build}
      - {field: orders, operator: ">=", value: 100}
  onEnter: [{action: tag, with: {tag: busy}}]
  onLeave: [{action: untag, with: {tag: busy}}]
  schedule: {cron: "0 9 * * *"}
