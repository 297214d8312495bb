kind: Pipeline
name: my-pipeline
spec:
  source: my-database
  tables:
    - {from: leads}
  schedule: {every: 1m}   # or {continuous: true}
