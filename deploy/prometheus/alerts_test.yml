# promtool test rules alerts_test.yml
rule_files:
  - alerts.yml
evaluation_interval: 1m

tests:
  - name: a hang fires once, whatever each node makes of it, and ends with the job
    interval: 1m
    input_series:
      - {series: 'rankscope_verdict{job_id="7", instance="a", verdict="inconclusive"}', values: 1 1 stale}
      - {series: 'rankscope_verdict{job_id="7", instance="a", verdict="hung"}', values: _ _ 1 1 stale}
      - {series: 'rankscope_verdict{job_id="7", instance="b", verdict="mismatch"}', values: _ _ 1 1 stale}
      - {series: 'rankscope_verdict{job_id="8", instance="b", verdict="slow"}', values: 1x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: RankscopeJobHung, exp_alerts: []}
      - eval_time: 3m
        alertname: RankscopeJobHung
        exp_alerts:
          - exp_labels: {job_id: "7", severity: critical}
            exp_annotations:
              summary: Job 7 is stuck.
              description: Run `rankscope why` on its traces, or on its ClickHouse URL, to find the rank.
      - {eval_time: 5m, alertname: RankscopeJobHung, exp_alerts: []}

  - name: slowness must be large and must last
    interval: 1m
    input_series:
      - {series: 'rankscope_slowdown_ratio{job_id="lasting"}', values: 1.2x8}
      - {series: 'rankscope_slowdown_ratio{job_id="passing"}', values: 1.5x3 1x4}
      - {series: 'rankscope_slowdown_ratio{job_id="slight"}', values: 1.04x8}
    alert_rule_test:
      - {eval_time: 3m, alertname: RankscopeJobSlow, exp_alerts: []}
      - eval_time: 6m
        alertname: RankscopeJobSlow
        exp_alerts:
          - exp_labels: {job_id: lasting, severity: warning}
            exp_annotations:
              summary: Job lasting takes 1.20 times as long as it should.
              description: Run `rankscope why --since -10m` on its traces, or on its ClickHouse URL, to find the cause.

  - name: silence and new drops blind a job, and old drops do not
    interval: 1m
    input_series:
      - {series: 'rankscope_heartbeat_age_seconds{job_id="7", rank="0"}', values: 1x10}
      - {series: 'rankscope_heartbeat_age_seconds{job_id="7", rank="1"}', values: 1x6 61+60x3}
      - {series: 'rankscope_dropped_operations_total{job_id="7", rank="0"}', values: 40x10}
      - {series: 'rankscope_dropped_operations_total{job_id="8", rank="0"}', values: 0x6 12x3}
    alert_rule_test:
      - {eval_time: 6m, alertname: RankscopeJobBlind, exp_alerts: []}
      - eval_time: 8m
        alertname: RankscopeJobBlind
        exp_alerts:
          - exp_labels: {job_id: "7", severity: warning, cause: silent}
            exp_annotations: {summary: Job 7 has 1 rank(s) that stopped recording without exiting.}
          - exp_labels: {job_id: "8", severity: warning, cause: dropping}
            exp_annotations: {summary: Job 8 is losing records.}

  - name: ranks count across nodes, and once if two nodes see them
    interval: 1m
    input_series:
      - {series: 'rankscope_ranks_expected{job_id="whole", instance="a"}', values: 2x8}
      - {series: 'rankscope_ranks_expected{job_id="whole", instance="b"}', values: 2x8}
      - {series: 'rankscope_culprit{job_id="whole", instance="a", rank="0"}', values: 0x8}
      - {series: 'rankscope_culprit{job_id="whole", instance="b", rank="1"}', values: 0x8}
      - {series: 'rankscope_ranks_expected{job_id="half", instance="a"}', values: 2x8}
      - {series: 'rankscope_culprit{job_id="half", instance="a", rank="0"}', values: 0x8}
      - {series: 'rankscope_culprit{job_id="half", instance="b", rank="0"}', values: 0x8}
    alert_rule_test:
      - {eval_time: 2m, alertname: RankscopeJobBlind, exp_alerts: []}
      - eval_time: 6m
        alertname: RankscopeJobBlind
        exp_alerts:
          - exp_labels: {job_id: half, severity: warning, cause: unseen}
            exp_annotations: {summary: Job half has 1 rank(s) that no exporter sees.}

  - name: an exporter that stays down
    interval: 1m
    input_series:
      - {series: 'up{job="rankscope", instance="a:9464"}', values: 0x8}
      - {series: 'up{job="rankscope", instance="b:9464"}', values: 0 0 1x6}
      - {series: 'up{job="node", instance="a:9100"}', values: 0x8}
    alert_rule_test:
      - eval_time: 6m
        alertname: RankscopeExporterDown
        exp_alerts:
          - exp_labels: {job: rankscope, instance: "a:9464", severity: warning}
            exp_annotations: {summary: "The exporter at a:9464 does not answer, so its jobs are unwatched."}
