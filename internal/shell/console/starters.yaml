kind: Plan
name: my-plan
spec:
  source: https://github.com/USER/REPO
  # token: ${secret:GITHUB}
  schedule: {cron: "0 * * * *"}
---
kind: Limit
name: my-limit
spec: {calls: 2000, per: 1m}
---
kind: Task
name: my-task
spec:
  type: my-type
  args: {}
  schedule: {cron: "0 9 * * *"}
---
kind: Connection
name: my-database
spec: {driver: postgres, url: "${secret:MY_DATABASE_URL}"}
---
kind: Dataset
name: my-dataset
spec:
  # connection: my-database
  table: leads
  key: id
---
kind: Destination
name: my-destination
spec:
  action: http
  with:
    url: https://example.com/hook
    # secret: ${secret:MY_HOOK}
    # limit: my-limit
---
kind: Tag
name: my-tag
description: What it means
spec: {placements: []}
---
kind: Script
name: my-script
spec:
  # connection: my-database
  sql: |
    create table if not exists workspace.job_count (day date primary key, jobs int8);
    insert into workspace.job_count select ${run:date}, count(*) from job
    on conflict (day) do update set jobs = excluded.jobs;
  schedule: {cron: "0 2 * * *"}
---
kind: Flow
name: my-flow
spec:
  groups:
    - {name: load, run: [plan/my-plan]}
    - {name: count, run: [script/my-script], after: [load]}
  schedule: {cron: "0 2 * * *"}
---
kind: Parameter
name: my-parameter
spec: {type: number, value: 7}
---
kind: Calendar
name: my-calendar
spec:
  days:
    - {date: 2026-10-01, isOffDay: true}
    - {date: 2026-10-10, isOffDay: false}
---
kind: Channel
name: my-channel
spec:
  type: inbox
  # type: slack
  # url: ${secret:SLACK_URL}
---
kind: Extractor
name: my-extractor
spec:
  url: http://127.0.0.1:9000/extract
  secret: ${secret:EXTRACTOR}
  entityCodes: [company, job, skill]
  relationCodes: [posts, requires]
---
kind: Pipeline
name: my-pipeline
spec:
  source: my-database
  tables:
    - {from: leads}
  schedule: {every: 1m}   # or {continuous: true}
---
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
