kind: Endpoint
name: my-endpoint
spec:
  path: /jobs
  sql: select id, name from job where platform = :platform order by id
  params: [{name: platform, type: string, required: true}]
---
kind: App
name: my-app
spec:
  auth: {type: appcode, code: "${secret:MY_APP}"}
  grants: [{endpoint: my-endpoint, rate: {calls: 100, per: 1m}}]
