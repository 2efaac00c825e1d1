# A Prometheus rule file, for a scrape job named sequela. The chart narrows it to its release.
# docs/operations.md says what to do about each alert.
groups:
  - name: sequela
    rules:
      - alert: SequelaDown
        expr: absent(up{job="sequela"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No instance answers, so nothing is being matched.
      - alert: SequelaNotReady
        expr: sequela_ready{job="sequela"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} hasn't joined its group or restored its tasks."
      - alert: SequelaKafkaUnreachable
        expr: max by (namespace, job) (sequela_problems{job="sequela", kind="kafka_unreachable"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: An instance gets no answer from Kafka.
      - alert: SequelaTasksUnplaced
        expr: max by (namespace, job) (sequela_problems{job="sequela", kind="tasks_unplaced"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Some tasks have no instance, so matching waits.
      - alert: SequelaPatternsHeld
        expr: max by (namespace, job, kind) (sequela_problems{job="sequela", kind=~"input_lost|memory_spent|partition_silent|sink_broken"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Patterns are held back. Cause: {{ $labels.kind }}."
      - alert: SequelaChangeWaiting
        expr: max by (namespace, job) (sequela_problems{job="sequela", kind="change_waiting"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The newest change waits for a table, and the old patterns run on.
      - alert: SequelaWarmUpSlow
        expr: max by (namespace, job, pattern) (sequela_warm_up_progress_ratio{job="sequela"}) < 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pattern }} has been warming up for an hour, so its new text isn't matching yet."
      - alert: SequelaFallingBehind
        expr: |
          sum by (namespace, job, topic) (min_over_time(sequela_consumer_lag_records{job="sequela"}[5m])) > 10000
          and
          sum by (namespace, job, topic) (deriv(sequela_consumer_lag_records{job="sequela"}[10m])) >= 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The backlog on {{ $labels.topic }} isn't shrinking.
      - alert: SequelaClockBehind
        expr: max by (namespace, job, pattern) (sequela_clock_lag_seconds{job="sequela"}) > 600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The matches of {{ $labels.pattern }} are over ten minutes late.
      - alert: SequelaTopicMissing
        expr: max by (namespace, job, topic) (sequela_topic_missing{job="sequela"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The topic {{ $labels.topic }} doesn't exist, and its patterns wait.
      - alert: SequelaPatternStopped
        expr: max by (namespace, job, cause) (sequela_patterns_stopped{job="sequela", cause!="request"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A pattern was stopped. Cause: {{ $labels.cause }}."
      - alert: SequelaReloadFailed
        expr: min by (namespace, job) (sequela_reload_success{job="sequela"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The pattern files have an error. The old patterns run on, but a restart would fail.
      - alert: SequelaMemoryNearBudget
        expr: |
          sum by (namespace, job, instance) (sequela_task_state_bytes{job="sequela"})
          / max by (namespace, job, instance) (sequela_memory_budget_bytes{job="sequela"}) > 0.8
          unless max by (namespace, job, instance) (sequela_disk_budget_bytes{job="sequela"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses over 80% of its memory budget, and has no disk."
      - alert: SequelaDiskNearBudget
        expr: |
          sum by (namespace, job, instance) (sequela_task_state_disk_bytes{job="sequela"})
          / max by (namespace, job, instance) (sequela_disk_budget_bytes{job="sequela"}) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses over 80% of its disk budget."
      - alert: SequelaKeysReset
        expr: sum by (namespace, job, pattern) (increase(sequela_key_resets_total{job="sequela"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A key of {{ $labels.pattern }} passed a limit and lost its state.
      - alert: SequelaLateEvents
        expr: |
          sum by (namespace, job, stream) (rate(sequela_late_events_total{job="sequela"}[10m]))
          / sum by (namespace, job, stream) (rate(sequela_events_total{job="sequela"}[10m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the events of {{ $labels.stream }} are late.
      - alert: SequelaDeadLetters
        expr: |
          sum by (namespace, job, stream, reason) (rate(sequela_dead_letters_total{job="sequela", reason!="late"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Records of {{ $labels.stream }} keep going to the dead letters. Reason: {{ $labels.reason }}."
      - alert: SequelaTypeMismatches
        expr: sum by (namespace, job, pattern) (rate(sequela_type_mismatches_total{job="sequela"}[10m])) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.pattern }} compares unlike types, and may never fire."
      - alert: SequelaDataMismatches
        expr: >-
          sum by (namespace, job, pattern, kind, field)
          (rate(sequela_data_mismatches_total{job="sequela", kind!="unlike_types"}[10m])) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.pattern }} doesn't fit its data, and may never fire: {{ $labels.kind }} {{ $labels.field }}."
      - alert: SequelaCommitsAborting
        expr: sum by (namespace, job) (increase(sequela_commit_aborts_total{job="sequela"}[10m])) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Transactions keep being aborted.
      - alert: SequelaCommitsStalled
        expr: max by (namespace, job) (sequela_commit_stalled_seconds{job="sequela"}) > 60
        labels: {severity: critical}
        annotations:
          summary: Work has waited for a commit for over a minute, so alerts are held up.
