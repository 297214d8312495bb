kind: Script
name: my-script
spec:
  # connection: my-database
  sql: |
    create table if not exists workspace.job_count (day date primary key, jobs int8);
    insert into workspace.job_count select ${run:date}, count(*) from job
    on conflict (day) do update set jobs = excluded.jobs;
  schedule: {cron: "0 2 * * *"}
