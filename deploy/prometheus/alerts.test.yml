# promtool test rules alerts.test.yml
#
# Each case lists every alert that fires, before its own is due and once it is.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: MaldiwatchServiceDown
    interval: 1m
    input_series:
      - series: up{job="maldiwatch-worker", instance="a"}
        values: 1x4 0x9
      - series: up{job="maldiwatch-worker", instance="b"}
        values: 1x14
      - series: up{job="maldiwatch-agent", instance="c"}
        values: 0x14
    promql_expr_test:
      - expr: &firing 'count without (alertstate, severity) (ALERTS{alertstate="firing"})'
        eval_time: 6m
        exp_samples: []
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - labels: '{alertname="MaldiwatchServiceDown", job="maldiwatch-worker", instance="a"}'
            value: 1

  - name: MaldiwatchNoHub
    interval: 1m
    input_series:
      - series: up{job="maldiwatch-hub", instance="a"}
        values: 1x4 0x9
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - labels: '{alertname="MaldiwatchNoHub"}'
            value: 1

  - name: MaldiwatchSourceDown
    interval: 1m
    input_series:
      - series: maldiwatch_hub_source_up{source="database", instance="a"}
        values: 0x14
      - series: maldiwatch_hub_source_up{source="database", instance="b"}
        values: 1x4 0x9
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - labels: '{alertname="MaldiwatchSourceDown", source="database"}'
            value: 1

  - name: MaldiwatchDiskFull
    interval: 1m
    input_series:
      - series: maldiwatch_disk_full{holds="lis", site="north"}
        values: 0x4 1x4
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - labels: '{alertname="MaldiwatchDiskFull", holds="lis", site="north"}'
            value: 1

  - name: MaldiwatchModelDamaged
    interval: 1m
    input_series:
      - series: maldiwatch_model_damaged{model="species", hash="a"}
        values: 0x4 1x4
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - labels: '{alertname="MaldiwatchModelDamaged", model="species", hash="a"}'
            value: 1

  - name: MaldiwatchQueueUnattended
    interval: 1m
    input_series:
      - series: maldiwatch_queue_consumers{queue="score.live"}
        values: 2x4 0x9
      - series: maldiwatch_queue_consumers{queue="score.dead"}
        values: 0x14
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: []
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - labels: '{alertname="MaldiwatchQueueUnattended", queue="score.live"}'
            value: 1

  - name: MaldiwatchQueueBacklog
    interval: 1m
    input_series:
      - series: maldiwatch_queue_messages{queue="score.live"}
        values: 0x4 500x19
      - series: maldiwatch_queue_messages{queue="score.backfill"}
        values: 9000x24
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - labels: '{alertname="MaldiwatchQueueBacklog", queue="score.live"}'
            value: 1

  - name: MaldiwatchMessagesSetAside
    interval: 1m
    input_series:
      - series: maldiwatch_queue_messages{queue="score.dead"}
        values: 0x4 1x9
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - labels: '{alertname="MaldiwatchMessagesSetAside", queue="score.dead"}'
            value: 1

  - name: MaldiwatchSlowResults
    interval: 1m
    input_series:
      - series: maldiwatch_file_to_result_seconds_bucket{site="north", le="60"}
        values: 0+10x20 200x39
      - series: maldiwatch_file_to_result_seconds_bucket{site="north", le="300"}
        values: 0+10x60
      - series: maldiwatch_file_to_result_seconds_bucket{site="north", le="+Inf"}
        values: 0+10x60
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples: []
      - expr: *firing
        eval_time: 45m
        exp_samples:
          - labels: '{alertname="MaldiwatchSlowResults", site="north"}'
            value: 1

  - name: MaldiwatchModelUnusable
    interval: 1m
    input_series:
      - series: maldiwatch_worker_unusable_models{instance="a"}
        values: 0x4 1x9
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - labels: '{alertname="MaldiwatchModelUnusable", instance="a"}'
            value: 1

  - name: MaldiwatchWorkerOutOfDate
    interval: 1m
    input_series:
      - series: maldiwatch_worker_last_refresh_timestamp_seconds{job="maldiwatch-worker", instance="a"}
        values: 0+60x5 300x14
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - labels: '{alertname="MaldiwatchWorkerOutOfDate", job="maldiwatch-worker", instance="a"}'
            value: 1

  - name: MaldiwatchTrainingFails
    interval: 1m
    input_series:
      - series: maldiwatch_trainer_failures{task="model species"}
        values: 1x4 2x4
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - labels: '{alertname="MaldiwatchTrainingFails", task="model species"}'
            value: 1

  - name: MaldiwatchTrainerStuck
    interval: 1m
    input_series:
      - series: maldiwatch_trainer_last_pass_timestamp_seconds{job="maldiwatch-trainer"}
        values: 0x430
    promql_expr_test:
      - expr: *firing
        eval_time: 420m
        exp_samples: []
      - expr: *firing
        eval_time: 421m
        exp_samples:
          - labels: '{alertname="MaldiwatchTrainerStuck", job="maldiwatch-trainer"}'
            value: 1

  - name: MaldiwatchAgentSilent
    interval: 1m
    input_series:
      - series: maldiwatch_instrument_heartbeat_age_seconds{site="north", instrument="bench"}
        values: 10x4 70+60x9
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: []
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - labels: '{alertname="MaldiwatchAgentSilent", site="north", instrument="bench"}'
            value: 1

  - name: MaldiwatchInstrumentIdle
    interval: 1m
    input_series:
      - series: maldiwatch_instrument_result_age_seconds{site="north", instrument="bench"}
        values: 259000+60x9
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples: []
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - labels: '{alertname="MaldiwatchInstrumentIdle", site="north", instrument="bench"}'
            value: 1

  - name: MaldiwatchFolderUnreadable
    interval: 1m
    input_series:
      - series: maldiwatch_instrument_folder_readable{site="north", instrument="bench"}
        values: 1x4 0x9
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: []
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - labels: '{alertname="MaldiwatchFolderUnreadable", site="north", instrument="bench"}'
            value: 1

  - name: MaldiwatchAgentBacklog
    interval: 1m
    input_series:
      - series: maldiwatch_instrument_backlog_age_seconds{site="north", instrument="bench"}
        values: 0+60x14
    promql_expr_test:
      - expr: *firing
        eval_time: 7m
        exp_samples: []
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - labels: '{alertname="MaldiwatchAgentBacklog", site="north", instrument="bench"}'
            value: 1

  - name: MaldiwatchClockWrong
    interval: 1m
    input_series:
      - series: maldiwatch_instrument_clock_offset_seconds{site="north", instrument="bench"}
        values: -3x4 -3600x19
    promql_expr_test:
      - expr: *firing
        eval_time: 19m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - labels: '{alertname="MaldiwatchClockWrong", site="north", instrument="bench"}'
            value: 1

  - name: MaldiwatchManyRefusals
    interval: 1m
    input_series:
      - series: maldiwatch_results_total{site="north", instrument="bench", stream="live", outcome="read"}
        values: 0+5x30
      - series: maldiwatch_results_total{site="north", instrument="bench", stream="live", outcome="refuse"}
        values: 0x10 3+3x19
    promql_expr_test:
      - expr: *firing
        eval_time: 12m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - labels: '{alertname="MaldiwatchManyRefusals", site="north", instrument="bench"}'
            value: 1

  - name: MaldiwatchInstrumentDrift
    interval: 1m
    input_series:
      - series: maldiwatch_drift_signal{site="north", instrument="bench", measure="mass_shift"}
        values: 0x4 1x4
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - labels: '{alertname="MaldiwatchInstrumentDrift", site="north", instrument="bench", measure="mass_shift"}'
            value: 1

  - name: MaldiwatchModelDrift
    interval: 1m
    input_series:
      - series: maldiwatch_drift_signal{site="north", instrument="bench", measure="no_call", model="cro", hash="0a1b"}
        values: 0x4 1x4
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - labels: '{alertname="MaldiwatchModelDrift", site="north", instrument="bench", model="cro", hash="0a1b", measure="no_call"}'
            value: 1

  - name: MaldiwatchModelErrors
    interval: 1m
    input_series:
      - series: maldiwatch_drift_signal{site="north", instrument="bench", measure="very_major", model="cro", hash="0a1b"}
        values: 1x9
      - series: maldiwatch_serving_model_info{site="south", hash="0a1b"}
        values: 1x9
      - series: maldiwatch_serving_model_info{site="north", hash="0a1b"}
        values: _x5 1x4
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - labels: '{alertname="MaldiwatchModelErrors", site="north", instrument="bench", model="cro", hash="0a1b", measure="very_major"}'
            value: 1

  - name: MaldiwatchModelFailing
    interval: 1m
    input_series:
      - series: maldiwatch_serving_model_failing{site="north", model="cro", version="1", hash="0a1b"}
        values: 0x4 1x4
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - labels: '{alertname="MaldiwatchModelFailing", site="north", model="cro", hash="0a1b"}'
            value: 1

  - name: MaldiwatchSpectraUnmatched
    interval: 1m
    input_series:
      - series: maldiwatch_drift_value_ratio{site="north", instrument="bench", measure="unmatched"}
        values: 0.3x4 0.9x4
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - labels: '{alertname="MaldiwatchSpectraUnmatched", site="north", instrument="bench"}'
            value: 1

  - name: MaldiwatchNoReference
    interval: 1m
    input_series:
      - series: maldiwatch_instrument_has_reference{site="north", instrument="bench"}
        values: 0x90
      - series: maldiwatch_results_total{site="north", instrument="bench", stream="live", outcome="read"}
        values: 0x9 200x80
    promql_expr_test:
      - expr: *firing
        eval_time: 65m
        exp_samples: []
      - expr: *firing
        eval_time: 75m
        exp_samples:
          - labels: '{alertname="MaldiwatchNoReference", site="north", instrument="bench"}'
            value: 1

  - name: MaldiwatchDriftBehind
    interval: 1m
    input_series:
      - series: maldiwatch_drift_unread_results
        values: 3x4 200+100x19
    promql_expr_test:
      - expr: *firing
        eval_time: 19m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - labels: '{alertname="MaldiwatchDriftBehind"}'
            value: 1

  - name: MaldiwatchReportingBehind
    interval: 1m
    input_series:
      - series: maldiwatch_reporting_lag_seconds
        values: 0+60x9
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - labels: '{alertname="MaldiwatchReportingBehind"}'
            value: 1

  - name: MaldiwatchOutboxStuck
    interval: 1m
    input_series:
      - series: maldiwatch_outbox_age_seconds{site="north"}
        values: 0+60x14
      - series: maldiwatch_outbox_age_seconds{site="south"}
        values: 9000x14
      - series: maldiwatch_outbox_paused{site="south"}
        values: 1x14
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - labels: '{alertname="MaldiwatchOutboxStuck", site="north"}'
            value: 1

  - name: MaldiwatchOutboxPaused
    interval: 1m
    input_series:
      - series: maldiwatch_outbox_paused{site="north"}
        values: 0x4 1x39
    promql_expr_test:
      - expr: *firing
        eval_time: 34m
        exp_samples: []
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - labels: '{alertname="MaldiwatchOutboxPaused", site="north"}'
            value: 1

  - name: MaldiwatchReportsParked
    interval: 1m
    input_series:
      - series: maldiwatch_outbox_messages{site="north", state="parked"}
        values: 0x4 1x4
      - series: maldiwatch_outbox_messages{site="north", state="pending"}
        values: 7x9
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - labels: '{alertname="MaldiwatchReportsParked", site="north"}'
            value: 1

  - name: MaldiwatchHoldingListWaits
    interval: 1m
    input_series:
      - series: maldiwatch_holding_list_entries{site="north", kind="spot"}
        values: 0x4 2x249
    promql_expr_test:
      - expr: *firing
        eval_time: 244m
        exp_samples: []
      - expr: *firing
        eval_time: 245m
        exp_samples:
          - labels: '{alertname="MaldiwatchHoldingListWaits", site="north"}'
            value: 1

  - name: MaldiwatchCloneMatched
    interval: 1m
    input_series:
      - series: maldiwatch_watched_clone_matches{site="north", clone="3", instance="one"}
        values: 0x4 2x4 0x4
      - series: maldiwatch_watched_clone_matches{site="north", clone="3", instance="two"}
        values: 0x4 2x4 0x4
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - labels: '{alertname="MaldiwatchCloneMatched", clone="3", site="north"}'
            value: 1
      - expr: *firing
        eval_time: 10m
        exp_samples: []

  - name: MaldiwatchCloneBlind
    interval: 1m
    input_series:
      - series: maldiwatch_watched_clone_blind{site="north", clone="3"}
        values: 0x4 1x69
    promql_expr_test:
      - expr: *firing
        eval_time: 64m
        exp_samples: []
      - expr: *firing
        eval_time: 65m
        exp_samples:
          - labels: '{alertname="MaldiwatchCloneBlind", clone="3", site="north"}'
            value: 1

  - name: A broker that is down does not make every agent silent
    interval: 1m
    input_series:
      - series: maldiwatch_instrument_heartbeat_age_seconds{site="north", instrument="bench"}
        values: 0+60x9
      - series: maldiwatch_hub_source_up{source="broker"}
        values: 0x9
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples:
          - labels: '{alertname="MaldiwatchSourceDown", source="broker"}'
            value: 1

  - name: MaldiwatchClusterFound
    interval: 1m
    input_series:
      - series: maldiwatch_new_clusters{site="north"}
        values: 0x4 1x4
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - labels: '{alertname="MaldiwatchClusterFound", site="north"}'
            value: 1
