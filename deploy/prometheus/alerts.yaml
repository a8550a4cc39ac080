# Alerts for aforo serve. List this file under rule_files, and scrape /metrics on
# the admin address with the job name "aforo".
groups:
  - name: aforo
    rules:
      - alert: AforoDown
        expr: up{job="aforo"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "aforo at {{ $labels.instance }} does not answer."

      - alert: AforoStoreOutOfReach
        expr: aforo_store_degraded == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the shared store, and each rule follows its on_store_failure."

      - alert: AforoStoreSlow
        expr: histogram_quantile(0.99, sum by (job, instance, le) (rate(aforo_store_duration_seconds_bucket[5m]))) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One decision in a hundred on {{ $labels.instance }} waits over 50 ms for the store."

      - alert: AforoMemoryStoreFull
        expr: aforo_memory_used_ratio > 0.9 or increase(aforo_memory_evictions_total[10m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is short of room for counters. Raise --max-keys."

      - alert: AforoPolicyNotLoaded
        expr: aforo_policy_current == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot load its policy file. An earlier one is in force, and a restart would fail. Run aforo check."

      - alert: AforoLimitRefusesMany
        expr: |
          sum by (job, limit) (rate(aforo_decisions_total{mode="enforce", verdict=~"refused|challenged"}[10m])) > 0.1
          and
          sum by (job, limit) (rate(aforo_decisions_total{mode="enforce", verdict=~"refused|challenged"}[10m]))
            / sum by (job, limit) (rate(aforo_decisions_total{mode="enforce"}[10m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.limit }} refuses over a fifth of its requests: an attack, or a limit too tight. Run aforo review --since 1h."

      - alert: AforoManyInvalidRequests
        expr: |
          sum by (job, limit) (rate(aforo_decisions_total{mode="enforce", verdict="invalid"}[10m])) > 0.1
          and
          sum by (job, limit) (rate(aforo_decisions_total{mode="enforce", verdict="invalid"}[10m]))
            / sum by (job, limit) (rate(aforo_decisions_total{mode="enforce"}[10m])) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.limit }} cannot read its key in most requests. The application may have renamed the field."

      - alert: AforoJournalNotSaved
        expr: aforo_journal_failing == 1 unless aforo_store_degraded == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot save its journal. Its log has the cause."

      - alert: AforoAccessLogDropping
        expr: increase(aforo_access_log_dropped_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is leaving requests out of its access log: the disk is full or slow."
