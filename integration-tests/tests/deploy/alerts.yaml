# For `promtool test rules`. In each test the first half hour is healthy, though close to the
# limit, and the second is not. Asking for ALERTS shows that no other alert fires.
rule_files: [../../../helm/sequela/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - series: 'up{job="sequela", instance="a"}'
        values: 1+0x30 0+0x30
      - series: 'up{job="sequela", instance="b"}'
        values: 0+0x60
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
      - expr: ALERTS
        eval_time: 55m
        exp_samples:
          - labels: 'ALERTS{alertname="SequelaDown", alertstate="firing", severity="critical"}'
            value: 1
  - interval: 1m
    input_series:
      - series: 'up{job="sequela"}'
        values: 1+0x70
      - series: 'sequela_ready{job="sequela", instance="a"}'
        values: 1+0x60
      - series: 'sequela_ready{job="sequela", instance="b"}'
        values: 1+0x30 0+0x30
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
      - expr: ALERTS
        eval_time: 55m
        exp_samples:
          - labels: 'ALERTS{alertname="SequelaNotReady", alertstate="firing", severity="warning", job="sequela", instance="b"}'
            value: 1
  - interval: 1m
    input_series:
      - series: 'up{job="sequela"}'
        values: 1+0x70
      - series: 'sequela_consumer_lag_records{job="sequela", topic="t"}'
        values: 900000-20000x30 300000+1000x30
      - series: 'sequela_consumer_lag_records{job="sequela", topic="small"}'
        values: 0+100x60
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
      - expr: ALERTS
        eval_time: 55m
        exp_samples:
          - labels: 'ALERTS{alertname="SequelaFallingBehind", alertstate="firing", severity="warning", job="sequela", topic="t"}'
            value: 1
  - interval: 1m
    input_series:
      - series: 'up{job="sequela"}'
        values: 1+0x70
      - series: 'sequela_clock_lag_seconds{job="sequela", pattern="p"}'
        values: 590+0x30 650+60x30
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
      - expr: ALERTS
        eval_time: 55m
        exp_samples:
          - labels: 'ALERTS{alertname="SequelaClockBehind", alertstate="firing", severity="warning", job="sequela", pattern="p"}'
            value: 1
  - interval: 1m
    input_series:
      - series: 'up{job="sequela"}'
        values: 1+0x70
      - series: 'sequela_topic_missing{job="sequela", topic="t"}'
        values: 1+0x5 stale _x30 1+0x30
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
      - expr: ALERTS
        eval_time: 55m
        exp_samples:
          - labels: 'ALERTS{alertname="SequelaTopicMissing", alertstate="firing", severity="warning", job="sequela", topic="t"}'
            value: 1
  - interval: 1m
    input_series:
      - series: 'up{job="sequela"}'
        values: 1+0x70
      - series: 'sequela_patterns_stopped{job="sequela", cause="request"}'
        values: 1+0x60
      - series: 'sequela_patterns_stopped{job="sequela", cause="memory"}'
        values: 0+0x30 1+0x30
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
      - expr: ALERTS
        eval_time: 55m
        exp_samples:
          - labels: 'ALERTS{alertname="SequelaPatternStopped", alertstate="firing", severity="critical", job="sequela", cause="memory"}'
            value: 1
  - interval: 1m
    input_series:
      - series: 'up{job="sequela"}'
        values: 1+0x70
      - series: 'sequela_reload_success{job="sequela", instance="a"}'
        values: 1+0x60
      - series: 'sequela_reload_success{job="sequela", instance="b"}'
        values: 1+0x30 0+0x30
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
      - expr: ALERTS
        eval_time: 55m
        exp_samples:
          - labels: 'ALERTS{alertname="SequelaReloadFailed", alertstate="firing", severity="warning", job="sequela"}'
            value: 1
  - interval: 1m
    input_series:
      - series: 'up{job="sequela"}'
        values: 1+0x70
      - series: 'sequela_memory_budget_bytes{job="sequela", instance="a"}'
        values: 100+0x60
      - series: 'sequela_task_state_bytes{job="sequela", instance="a", task="0"}'
        values: 40+0x60
      - series: 'sequela_task_state_bytes{job="sequela", instance="a", task="1"}'
        values: 39+0x30 41+0x30
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
      - expr: ALERTS
        eval_time: 55m
        exp_samples:
          - labels: 'ALERTS{alertname="SequelaMemoryNearBudget", alertstate="firing", severity="warning", job="sequela", instance="a"}'
            value: 1
  - interval: 1m
    input_series:
      - series: 'up{job="sequela"}'
        values: 1+0x70
      - series: 'sequela_key_resets_total{job="sequela", pattern="p"}'
        values: 3+0x45 4+0x15
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
      - expr: ALERTS
        eval_time: 55m
        exp_samples:
          - labels: 'ALERTS{alertname="SequelaKeysReset", alertstate="firing", severity="warning", job="sequela", pattern="p"}'
            value: 1
  - interval: 1m
    input_series:
      - series: 'up{job="sequela"}'
        values: 1+0x70
      - series: 'sequela_events_total{job="sequela", stream="s"}'
        values: 0+1000x60
      - series: 'sequela_late_events_total{job="sequela", stream="s"}'
        values: 0+9x30 290+20x30
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
      - expr: ALERTS
        eval_time: 55m
        exp_samples:
          - labels: 'ALERTS{alertname="SequelaLateEvents", alertstate="firing", severity="warning", job="sequela", stream="s"}'
            value: 1
  - interval: 1m
    input_series:
      - series: 'up{job="sequela"}'
        values: 1+0x70
      - series: 'sequela_dead_letters_total{job="sequela", stream="s", reason="late"}'
        values: 0+5x60
      - series: 'sequela_dead_letters_total{job="sequela", stream="s", reason="malformed"}'
        values: 0+0x5 1+0x25 2+1x30
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
      - expr: ALERTS
        eval_time: 55m
        exp_samples:
          - labels: 'ALERTS{alertname="SequelaDeadLetters", alertstate="firing", severity="warning", job="sequela", stream="s", reason="malformed"}'
            value: 1
  - interval: 1m
    input_series:
      - series: 'up{job="sequela"}'
        values: 1+0x70
      - series: 'sequela_type_mismatches_total{job="sequela", pattern="p"}'
        values: 0+0x30 1+1x40
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
      - expr: ALERTS
        eval_time: 65m
        exp_samples:
          - labels: 'ALERTS{alertname="SequelaTypeMismatches", alertstate="firing", severity="info", job="sequela", pattern="p"}'
            value: 1
  - interval: 1m
    input_series:
      - series: 'up{job="sequela"}'
        values: 1+0x70
      - series: 'sequela_data_mismatches_total{job="sequela", pattern="p", kind="unknown_field", field="x"}'
        values: 0+0x30 1+1x40
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
      - expr: ALERTS
        eval_time: 65m
        exp_samples:
          - labels: 'ALERTS{alertname="SequelaDataMismatches", alertstate="firing", severity="info", job="sequela", pattern="p", kind="unknown_field", field="x"}'
            value: 1
  - interval: 1m
    input_series:
      - series: 'up{job="sequela"}'
        values: 1+0x70
      - series: 'sequela_commit_aborts_total{job="sequela", instance="a"}'
        values: 0+0.9x30 30+3x30
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
      - expr: ALERTS
        eval_time: 55m
        exp_samples:
          - labels: 'ALERTS{alertname="SequelaCommitsAborting", alertstate="firing", severity="warning", job="sequela"}'
            value: 1
  - interval: 1m
    input_series:
      - series: 'up{job="sequela"}'
        values: 1+0x10
      - series: 'sequela_commit_stalled_seconds{job="sequela", instance="a"}'
        values: 0 30 90 150
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: ALERTS
        eval_time: 3m
        exp_samples:
          - labels: 'ALERTS{alertname="SequelaCommitsStalled", alertstate="firing", severity="critical", job="sequela"}'
            value: 1
  - interval: 1m
    input_series:
      - series: 'up{job="sequela"}'
        values: 1+0x30
      - series: 'sequela_problems{job="sequela", instance="a", kind="kafka_unreachable"}'
        values: 0 1 0 0 1+0x26
    promql_expr_test:
      - {expr: ALERTS, eval_time: 3m, exp_samples: []}
      - expr: ALERTS
        eval_time: 20m
        exp_samples:
          - labels: 'ALERTS{alertname="SequelaKafkaUnreachable", alertstate="firing", severity="critical", job="sequela"}'
            value: 1
  - interval: 1m
    input_series:
      - series: 'up{job="sequela"}'
        values: 1+0x30
      - series: 'sequela_problems{job="sequela", instance="a", kind="tasks_unplaced"}'
        values: 0 1 0 0 1+0x26
    promql_expr_test:
      - {expr: ALERTS, eval_time: 3m, exp_samples: []}
      - expr: ALERTS
        eval_time: 20m
        exp_samples:
          - labels: 'ALERTS{alertname="SequelaTasksUnplaced", alertstate="firing", severity="critical", job="sequela"}'
            value: 1
  - interval: 1m
    input_series:
      - series: 'up{job="sequela"}'
        values: 1+0x30
      - series: 'sequela_problems{job="sequela", instance="a", kind="partition_silent"}'
        values: 0 1 0 0 1+0x26
    promql_expr_test:
      - {expr: ALERTS, eval_time: 3m, exp_samples: []}
      - expr: ALERTS
        eval_time: 20m
        exp_samples:
          - labels: 'ALERTS{alertname="SequelaPatternsHeld", alertstate="firing", severity="warning", job="sequela", kind="partition_silent"}'
            value: 1
  - interval: 1m
    input_series:
      - series: 'up{job="sequela"}'
        values: 1+0x30
      - series: 'sequela_problems{job="sequela", instance="a", kind="change_waiting"}'
        values: 0 1 0 0 1+0x26
    promql_expr_test:
      - {expr: ALERTS, eval_time: 3m, exp_samples: []}
      - expr: ALERTS
        eval_time: 20m
        exp_samples:
          - labels: 'ALERTS{alertname="SequelaChangeWaiting", alertstate="firing", severity="warning", job="sequela"}'
            value: 1
  - interval: 1m
    input_series:
      - series: 'up{job="sequela"}'
        values: 1+0x70
      - series: 'sequela_warm_up_progress_ratio{job="sequela", instance="a", pattern="slow"}'
        values: 0+0.01x70
      - series: 'sequela_warm_up_progress_ratio{job="sequela", instance="a", pattern="withholding"}'
        values: 1+0x70
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 50m, exp_samples: []}
      - expr: ALERTS
        eval_time: 65m
        exp_samples:
          - labels: 'ALERTS{alertname="SequelaWarmUpSlow", alertstate="firing", severity="warning", job="sequela", pattern="slow"}'
            value: 1
  - interval: 1m
    input_series:
      - series: 'up{job="sequela"}'
        values: 1+0x30
      - series: 'sequela_memory_budget_bytes{job="sequela", instance="a"}'
        values: 100+0x30
      - series: 'sequela_task_state_bytes{job="sequela", instance="a", task="0"}'
        values: 99+0x30
      - series: 'sequela_disk_budget_bytes{job="sequela", instance="a"}'
        values: 1000+0x30
      - series: 'sequela_task_state_disk_bytes{job="sequela", instance="a", task="0"}'
        values: 700+0x10 900+0x19
    promql_expr_test:
      - {expr: ALERTS, eval_time: 10m, exp_samples: []}
      - expr: ALERTS
        eval_time: 20m
        exp_samples:
          - labels: 'ALERTS{alertname="SequelaDiskNearBudget", alertstate="firing", severity="warning", job="sequela", instance="a"}'
            value: 1
