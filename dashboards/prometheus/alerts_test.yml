# promtool test rules dashboards/prometheus/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: an outage fires, and a restart does not
    interval: 1m
    input_series:
      - {series: 'up{job="sluice", instance="a"}', values: 1 0 1 0 0 0}
      - {series: 'up{job="other", instance="b"}', values: 0x5}
      - {series: 'sluice_database_up{instance="a"}', values: 1 0 1 0 0 0}
      - {series: 'sluice_redis_up{instance="a"}', values: 1 0 1 0 0 0}
    alert_rule_test:
      - {alertname: SluiceDown, eval_time: 4m}
      - alertname: SluiceDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: sluice, instance: a}
            exp_annotations: {summary: "a does not answer: read its log."}
      - {alertname: SluiceDatabaseDown, eval_time: 4m}
      - alertname: SluiceDatabaseDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a cannot read PostgreSQL: run `sluice doctor`."}
      - {alertname: SluiceRedisDown, eval_time: 4m}
      - alertname: SluiceRedisDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a cannot write to Redis: run `sluice doctor`."}

  - name: what two processes read from the database fires once
    interval: 1m
    input_series:
      - {series: 'sluice_processes{instance="a", role="worker"}', values: 1 0x40}
      - {series: 'sluice_processes{instance="b", role="worker"}', values: 1 0x40}
      - {series: 'sluice_processes{instance="a", role="scheduler"}', values: 1x40}
      - {series: 'sluice_backlog_age_seconds{instance="a", queue="default"}', values: 0+60x40}
      - {series: 'sluice_backlog_age_seconds{instance="b", queue="default"}', values: 0+60x40}
      - {series: 'sluice_backlog_age_seconds{instance="a", queue="greet"}', values: 600x40}
      - {series: 'sluice_backlog_age_seconds{instance="b", queue="greet"}', values: 600x40}
      - {series: 'sluice_schedule_delay_seconds{instance="a"}', values: 0+60x40}
      - {series: 'sluice_schedule_delay_seconds{instance="b"}', values: 0+60x40}
      - {series: 'sluice_held_runs{instance="a"}', values: 0 1x40}
      - {series: 'sluice_held_runs{instance="b"}', values: 0 1x40}
    alert_rule_test:
      - {alertname: SluiceRoleMissing, eval_time: 5m}
      - alertname: SluiceRoleMissing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, role: worker}
            exp_annotations: {summary: "No worker is alive: start one."}
      - {alertname: SluiceBacklogOld, eval_time: 20m}
      - alertname: SluiceBacklogOld
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, queue: default}
            exp_annotations: {summary: "Tasks have waited over 15 minutes in default: see `sluice queue list`."}
      - {alertname: SluiceScheduleLate, eval_time: 10m}
      - alertname: SluiceScheduleLate
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A schedule is over 5 minutes late: read the scheduler's log."}
      - {alertname: SluiceRunHeld, eval_time: 30m}
      - alertname: SluiceRunHeld
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A run is held: approve or reject it."}

  - name: one crash does not fire, and expiries that go on do
    interval: 1m
    input_series:
      - {series: sluice_lease_expiries_total, values: 0 8x29 9+1x20}
    alert_rule_test:
      - {alertname: SluiceLeasesExpiring, eval_time: 5m}
      - {alertname: SluiceLeasesExpiring, eval_time: 20m}
      - alertname: SluiceLeasesExpiring
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Workers keep dying or freezing: check their memory and their logs."}

  - name: one failed task fires for a while
    interval: 1m
    input_series:
      - {series: 'sluice_tasks_total{type="greet", outcome="failed"}', values: 0x4 1x30}
      - {series: 'sluice_tasks_total{type="greet", outcome="ok"}', values: 0+10x35}
    alert_rule_test:
      - {alertname: SluiceTasksFailed, eval_time: 4m}
      - alertname: SluiceTasksFailed
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, type: greet}
            exp_annotations: {summary: "Tasks failed for good: see `sluice task list --type greet`."}
      - {alertname: SluiceTasksFailed, eval_time: 25m}

  - name: a resource fires until it succeeds, even if it never has
    interval: 1m
    input_series:
      - {series: 'sluice_resource_last_failure_timestamp_seconds{resource="plan/new"}', values: 200x20}
      - {series: 'sluice_resource_last_failure_timestamp_seconds{resource="plan/broken"}', values: 200x20}
      - {series: 'sluice_resource_last_success_timestamp_seconds{resource="plan/broken"}', values: 100x20}
      - {series: 'sluice_resource_last_failure_timestamp_seconds{resource="plan/mended"}', values: 200x20}
      - {series: 'sluice_resource_last_success_timestamp_seconds{resource="plan/mended"}', values: 300x20}
      - {series: 'sluice_resource_last_success_timestamp_seconds{resource="plan/sound"}', values: 100x20}
    alert_rule_test:
      - {alertname: SluiceResourceFailing, eval_time: 14m}
      - alertname: SluiceResourceFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, resource: plan/new}
            exp_annotations: {summary: "The last run of plan/new failed or was partial: see `sluice runs list`."}
          - exp_labels: {severity: warning, resource: plan/broken}
            exp_annotations: {summary: "The last run of plan/broken failed or was partial: see `sluice runs list`."}

  - name: failures and time-outs add up, and pauses are neither
    interval: 1m
    input_series:
      - {series: 'sluice_calls_total{action="http", result="ok"}', values: 0+70x20}
      - {series: 'sluice_calls_total{action="http", result="failed"}', values: 0+15x20}
      - {series: 'sluice_calls_total{action="http", result="timeout"}', values: 0+15x20}
      - {series: 'sluice_calls_total{action="sql", result="paused"}', values: 0+80x20}
      - {series: 'sluice_calls_total{action="sql", result="failed"}', values: 0+20x20}
      - {series: 'sluice_calls_total{action="tag", result="failed"}', values: 0x20}
    alert_rule_test:
      - {alertname: SluiceCallsFailing, eval_time: 4m}
      - alertname: SluiceCallsFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, action: http}
            exp_annotations: {summary: "Over a quarter of http calls fail: see `sluice deliveries`."}

  - name: a pipeline's table stays stopped
    interval: 1m
    input_series:
      - {series: 'sluice_pipeline_stopped_tables{pipeline="leads"}', values: 1x10}
      - {series: 'sluice_pipeline_stopped_tables{pipeline="sound"}', values: 0x10}
    alert_rule_test:
      - {alertname: SluicePipelineStopped, eval_time: 4m}
      - alertname: SluicePipelineStopped
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: leads}
            exp_annotations: {summary: "A table has stopped: see `sluice pipeline show leads`."}

  - name: a slot keeps a gibibyte of WAL, and another lets go of it
    interval: 1m
    input_series:
      - {series: 'sluice_pipeline_retained_wal_bytes{pipeline="paused"}', values: 1073741824+1000x20}
      - {series: 'sluice_pipeline_retained_wal_bytes{pipeline="busy"}', values: 2000000000x9 5000000x10}
    alert_rule_test:
      - {alertname: SluiceSlotHoldsWAL, eval_time: 14m}
      - alertname: SluiceSlotHoldsWAL
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: paused}
            exp_annotations: {summary: "The slot of paused is filling its source's disk: run the pipeline, or delete it."}
