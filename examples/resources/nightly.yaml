# Every night: sync, then count the well-paid jobs. Failures go to the console's inbox. It needs plan.yaml.
kind: Channel
name: inbox
spec: {type: inbox}
---
kind: Parameter
name: least-salary
spec: {type: number, value: 10000}
---
kind: Script
name: job-count
spec:
  sql: |
    create table if not exists workspace.job_count (day date primary key, jobs int8);
    insert into workspace.job_count
    select ${run:date}, count(*) from job where salary_min >= ${param:least-salary}
    on conflict (day) do update set jobs = excluded.jobs;
    select * from workspace.job_count order by day desc limit 3;
---
kind: Flow
name: nightly
spec:
  groups:
    - {name: load, run: [plan/demo]}
    - {name: count, run: [script/job-count], after: [load], when: finished}
  schedule: {cron: "0 2 * * *"}
  policy: {notify: [{channel: inbox}]}
