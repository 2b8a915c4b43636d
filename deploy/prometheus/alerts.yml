# Each runbook_url is a path in the repository: put the address of your copy in front of it.
groups:
  - name: onelake-sync
    rules:
      - alert: OnelakeSyncLagGrowing
        # Waiting for the next load is not lag, and a backlog that shrinks needs nobody.
        expr: |
          max by (connector, table) (onelake_sync_lag_seconds)
            > 300 + 2 * max by (connector, table) (onelake_sync_load_interval_seconds)
          and max by (connector, table) (onelake_sync_lag_seconds)
            >= max by (connector, table) (onelake_sync_lag_seconds offset 10m)
          unless on (connector, table) onelake_sync_table_state{state="stopped"}
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.table }} of {{ $labels.connector }} is {{ $value | humanizeDuration }} behind, and not catching up.'
          runbook_url: docs/runbook.md#onelakesynclaggrowing

      - alert: OnelakeSyncTableStopped
        expr: max by (connector, table, reason) (onelake_sync_table_state{state="stopped"})
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.table }} of {{ $labels.connector }} has stopped: {{ $labels.reason }}.'
          runbook_url: docs/runbook.md#onelakesynctablestopped

      - alert: OnelakeSyncCapacityPaused
        expr: max by (connector) (onelake_sync_capacity_state{state="paused"}) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.connector }} cannot load: its Fabric capacity is paused.'
          runbook_url: docs/runbook.md#onelakesynccapacitypaused

      - alert: OnelakeSyncDeadLetters
        # increase() misses what was counted before the first scrape of a new or restarted instance.
        expr: |
          sum by (connector, table) (
            increase(onelake_sync_dead_letters_total[15m]) > 0
            or (onelake_sync_dead_letters_total > 0 unless last_over_time(onelake_sync_dead_letters_total[1h] offset 15m))
            or (onelake_sync_dead_letters_total > 0 and on (job, instance) time() - process_start_time_seconds < 900)
          )
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.table }} of {{ $labels.connector }} lacks records that could not be loaded.'
          runbook_url: docs/runbook.md#onelakesyncdeadletters

      - alert: OnelakeSyncSourceSilent
        expr: max by (connector) (onelake_sync_log_end_age_seconds) > 120 or max by (connector) (onelake_sync_outage) == 1
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.connector }} gets no answer from its source or schema registry. Its lag may read too low.'
          runbook_url: docs/runbook.md#onelakesyncsourcesilent

      - alert: OnelakeSyncSyncFailing
        expr: max by (connector, sync) (onelake_sync_sync_failing) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'The last run of sync {{ $labels.sync }} of {{ $labels.connector }} failed.'
          runbook_url: docs/runbook.md#onelakesyncsyncfailing

      - alert: OnelakeSyncInstanceDown
        # Under service discovery a dead instance is not down but gone, so a connector with none left counts too.
        expr: |
          up{job="onelake-sync"} == 0
          or (max by (connector) (last_over_time(onelake_sync_instance_info[1d])) unless on (connector) onelake_sync_instance_info)
          or absent(up{job="onelake-sync"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: '{{ or $labels.instance $labels.connector $labels.job }} is not running, or cannot be scraped.'
          runbook_url: docs/runbook.md#onelakesyncinstancedown
