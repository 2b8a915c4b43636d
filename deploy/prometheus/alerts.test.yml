# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: lag fires when it grows past what the interval explains, unless the table has stopped
    interval: 1m
    input_series:
      - { series: 'onelake_sync_lag_seconds{connector="shop",table="stuck"}', values: 0+60x30 }
      - { series: 'onelake_sync_lag_seconds{connector="shop",table="hourly"}', values: 0+60x30 }
      - { series: 'onelake_sync_lag_seconds{connector="shop",table="recovering"}', values: 9000-60x30 }
      - { series: 'onelake_sync_lag_seconds{connector="shop",table="idle"}', values: 0x30 }
      - { series: 'onelake_sync_lag_seconds{connector="shop",table="halted"}', values: 0+60x30 }
      - { series: 'onelake_sync_load_interval_seconds{connector="shop",table="stuck"}', values: 300x30 }
      - { series: 'onelake_sync_load_interval_seconds{connector="shop",table="hourly"}', values: 3600x30 }
      - { series: 'onelake_sync_load_interval_seconds{connector="shop",table="recovering"}', values: 300x30 }
      - { series: 'onelake_sync_load_interval_seconds{connector="shop",table="idle"}', values: 300x30 }
      - { series: 'onelake_sync_load_interval_seconds{connector="shop",table="halted"}', values: 300x30 }
      - { series: 'onelake_sync_table_state{connector="shop",table="stuck",state="retrying"}', values: 1x30 }
      - series: 'onelake_sync_table_state{connector="shop",table="halted",state="stopped",reason="KEY_CHANGED"}'
        values: 1x30
    alert_rule_test:
      - { eval_time: 7m, alertname: OnelakeSyncLagGrowing }
      - { eval_time: 15m, alertname: OnelakeSyncLagGrowing }
      - eval_time: 25m
        alertname: OnelakeSyncLagGrowing
        exp_alerts:
          - exp_labels: { connector: shop, table: stuck, severity: critical }
            exp_annotations:
              summary: stuck of shop is 25m 0s behind, and not catching up.
              runbook_url: docs/runbook.md#onelakesynclaggrowing
      - eval_time: 1m
        alertname: OnelakeSyncTableStopped
        exp_alerts:
          - exp_labels: { connector: shop, table: halted, reason: KEY_CHANGED, severity: critical }
            exp_annotations:
              summary: 'halted of shop has stopped: KEY_CHANGED.'
              runbook_url: docs/runbook.md#onelakesynctablestopped

  - name: outages fire once they have lasted, and end with them
    interval: 1m
    input_series:
      - { series: 'onelake_sync_capacity_state{connector="shop",state="paused"}', values: 0 1x9 0x10 }
      - { series: 'onelake_sync_log_end_age_seconds{connector="shop",table="t"}', values: 0+60x10 2x10 }
      - { series: 'onelake_sync_sync_failing{connector="shop",sync="daily"}', values: 1x18 0 0 }
    alert_rule_test:
      - { eval_time: 3m, alertname: OnelakeSyncCapacityPaused }
      - { eval_time: 15m, alertname: OnelakeSyncCapacityPaused }
      - eval_time: 8m
        alertname: OnelakeSyncCapacityPaused
        exp_alerts:
          - exp_labels: { connector: shop, severity: warning }
            exp_annotations:
              summary: 'shop cannot load: its Fabric capacity is paused.'
              runbook_url: docs/runbook.md#onelakesynccapacitypaused
      - { eval_time: 15m, alertname: OnelakeSyncSourceSilent }
      - eval_time: 8m
        alertname: OnelakeSyncSourceSilent
        exp_alerts:
          - exp_labels: { connector: shop, severity: critical }
            exp_annotations:
              summary: shop gets no answer from its source or schema registry. Its lag may read too low.
              runbook_url: docs/runbook.md#onelakesyncsourcesilent
      - { eval_time: 20m, alertname: OnelakeSyncSyncFailing }
      - eval_time: 16m
        alertname: OnelakeSyncSyncFailing
        exp_alerts:
          - exp_labels: { connector: shop, sync: daily, severity: warning }
            exp_annotations:
              summary: The last run of sync daily of shop failed.
              runbook_url: docs/runbook.md#onelakesyncsyncfailing

  - name: dead letters fire while they are new, even if they came before the first scrape
    interval: 1m
    input_series:
      - { series: 'onelake_sync_dead_letters_total{connector="shop",table="counted",instance="a"}', values: 0x20 1x60 }
      - { series: 'onelake_sync_dead_letters_total{connector="shop",table="clean",instance="a"}', values: 0x80 }
      - { series: 'onelake_sync_dead_letters_total{connector="shop",table="new",instance="b"}', values: _x40 2x40 }
      - { series: 'onelake_sync_dead_letters_total{connector="shop",table="restarted",instance="c"}', values: 1x80 }
      - { series: 'process_start_time_seconds{instance="c"}', values: 0x59 3600x20 }
    alert_rule_test:
      - eval_time: 25m
        alertname: OnelakeSyncDeadLetters
        exp_alerts:
          - exp_labels: { connector: shop, table: counted, severity: warning }
            exp_annotations:
              summary: counted of shop lacks records that could not be loaded.
              runbook_url: docs/runbook.md#onelakesyncdeadletters
      - { eval_time: 18m, alertname: OnelakeSyncDeadLetters }
      - { eval_time: 78m, alertname: OnelakeSyncDeadLetters }
      - eval_time: 45m
        alertname: OnelakeSyncDeadLetters
        exp_alerts:
          - exp_labels: { connector: shop, table: new, severity: warning }
            exp_annotations:
              summary: new of shop lacks records that could not be loaded.
              runbook_url: docs/runbook.md#onelakesyncdeadletters
      - eval_time: 62m
        alertname: OnelakeSyncDeadLetters
        exp_alerts:
          - exp_labels: { connector: shop, table: restarted, severity: warning }
            exp_annotations:
              summary: restarted of shop lacks records that could not be loaded.
              runbook_url: docs/runbook.md#onelakesyncdeadletters

  - name: an instance that fails its scrapes fires, and so does a connector that has none left
    interval: 1m
    input_series:
      - { series: 'up{job="onelake-sync",instance="a"}', values: 1x30 }
      - { series: 'up{job="onelake-sync",instance="b"}', values: 1 0x5 1x24 }
      - { series: 'onelake_sync_instance_info{connector="shop",instance="a"}', values: 1x30 }
      - { series: 'onelake_sync_instance_info{connector="shop",instance="scaled-in"}', values: 1x10 stale }
      - { series: 'onelake_sync_instance_info{connector="plant",instance="c"}', values: 1x20 stale }
    alert_rule_test:
      - { eval_time: 18m, alertname: OnelakeSyncInstanceDown }
      - eval_time: 4m
        alertname: OnelakeSyncInstanceDown
        exp_alerts:
          - exp_labels: { job: onelake-sync, instance: b, severity: critical }
            exp_annotations:
              summary: b is not running, or cannot be scraped.
              runbook_url: docs/runbook.md#onelakesyncinstancedown
      - eval_time: 25m
        alertname: OnelakeSyncInstanceDown
        exp_alerts:
          - exp_labels: { connector: plant, severity: critical }
            exp_annotations:
              summary: plant is not running, or cannot be scraped.
              runbook_url: docs/runbook.md#onelakesyncinstancedown
