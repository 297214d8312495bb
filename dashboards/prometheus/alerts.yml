# Counters are each process's own, and are summed. Gauges come from the database and agree, so they take the max.
groups:
  - name: sluice-health
    rules:
      - alert: SluiceDown
        expr: up{job="sluice"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer: read its log."}

      - alert: SluiceDatabaseDown
        expr: sluice_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot read PostgreSQL: run `sluice doctor`."}

      - alert: SluiceRedisDown
        expr: sluice_redis_up == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot write to Redis: run `sluice doctor`."}

      - alert: SluiceRoleMissing
        expr: max by (role) (sluice_processes) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No {{ $labels.role }} is alive: start one."}

      - alert: SluiceBacklogOld
        expr: max by (queue) (sluice_backlog_age_seconds) > 15 * 60
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Tasks have waited over 15 minutes in {{ $labels.queue }}: see `sluice queue list`."}

      - alert: SluiceScheduleLate
        expr: max(sluice_schedule_delay_seconds) > 5 * 60
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A schedule is over 5 minutes late: read the scheduler's log."}

      # One restart expires all of a worker's tasks at once, so this asks for expiries that go on.
      - alert: SluiceLeasesExpiring
        expr: sum(increase(sluice_lease_expiries_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Workers keep dying or freezing: check their memory and their logs."}

  - name: sluice-work
    rules:
      - alert: SluiceTasksFailed
        expr: sum by (type) (increase(sluice_tasks_total{outcome="failed"}[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "Tasks failed for good: see `sluice task list --type {{ $labels.type }}`."}

      - alert: SluiceResourceFailing
        expr: |
          max by (resource) (sluice_resource_last_failure_timestamp_seconds)
          unless max by (resource) (sluice_resource_last_success_timestamp_seconds)
            > max by (resource) (sluice_resource_last_failure_timestamp_seconds)
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The last run of {{ $labels.resource }} failed or was partial: see `sluice runs list`."}

      - alert: SluiceCallsFailing
        expr: |
          sum by (action) (rate(sluice_calls_total{result=~"failed|timeout"}[10m]))
          / sum by (action) (rate(sluice_calls_total[10m])) > 0.25
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Over a quarter of {{ $labels.action }} calls fail: see `sluice deliveries`."}

      - alert: SluiceRunHeld
        expr: max(sluice_held_runs) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "A run is held: approve or reject it."}

      - alert: SluicePipelineStopped
        expr: max by (pipeline) (sluice_pipeline_stopped_tables) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A table has stopped: see `sluice pipeline show {{ $labels.pipeline }}`."}

      - alert: SluiceSlotHoldsWAL
        expr: max by (pipeline) (sluice_pipeline_retained_wal_bytes) >= 2 ^ 30
        for: 15m
        labels: {severity: critical}
        annotations: {summary: "The slot of {{ $labels.pipeline }} is filling its source's disk: run the pipeline, or delete it."}
