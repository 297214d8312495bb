kind: Flow
name: my-flow
spec:
  groups:
    - {name: load, run: [plan/my-plan]}
    - {name: count, run: [script/my-script], after: [load]}
  schedule: {cron: "0 2 * * *"}
