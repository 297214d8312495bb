# Load crm.sql into a database whose log can be followed (docs/pipelines.md), and then:
#   export SLUICE_SECRET_CRM_URL=postgres://user:password@host/crm
#   sluice apply -f examples/pipeline && sluice run pipeline/replica
kind: Connection
name: crm
spec: {driver: postgres, url: "${secret:CRM_URL}"}
---
kind: Pipeline
name: replica
spec:
  source: crm
  tables:
    - {from: leads, columns: {phone: null}}
    - {from: [orders_0, orders_1], to: orders, columns: {amt: amount}}
    - {query: "select day, sum(amt) as amount from (table orders_0 union all table orders_1) orders group by day", to: daily, key: [day]}
  schedule: {every: 10s}
