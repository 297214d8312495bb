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
