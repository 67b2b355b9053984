# Alerts on what `rankscope metrics` gives. Each fires once for a job, however many nodes report it.
groups:
  - name: rankscope
    rules:
      - alert: RankscopeJobHung
        expr: max by (job_id) (rankscope_verdict{verdict=~"hung|mismatch|dead"}) == 1
        labels:
          severity: critical
        annotations:
          summary: Job {{ $labels.job_id }} is stuck.
          description: Run `rankscope why` on its traces, or on its ClickHouse URL, to find the rank.

      - alert: RankscopeJobSlow
        expr: max by (job_id) (rankscope_slowdown_ratio) > 1.05
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Job {{ $labels.job_id }} takes {{ $value | printf "%.2f" }} times as long as it should.
          description: Run `rankscope why --since -10m` on its traces, or on its ClickHouse URL, to find the cause.

      # Blind: no alert above can be trusted for this job.
      - alert: RankscopeJobBlind
        expr: count by (job_id) (rankscope_heartbeat_age_seconds > 60)
        labels:
          severity: warning
          cause: silent
        annotations:
          summary: Job {{ $labels.job_id }} has {{ $value }} rank(s) that stopped recording without exiting.

      - alert: RankscopeJobBlind
        expr: sum by (job_id) (increase(rankscope_dropped_operations_total[5m])) > 0
        labels:
          severity: warning
          cause: dropping
        annotations:
          summary: Job {{ $labels.job_id }} is losing records.

      - alert: RankscopeJobBlind
        expr: max by (job_id) (rankscope_ranks_expected) - count by (job_id) (count by (job_id, rank) (rankscope_culprit)) > 0
        for: 5m
        labels:
          severity: warning
          cause: unseen
        annotations:
          summary: Job {{ $labels.job_id }} has {{ $value }} rank(s) that no exporter sees.

      - alert: RankscopeExporterDown
        expr: up{job="rankscope"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The exporter at {{ $labels.instance }} does not answer, so its jobs are unwatched.
