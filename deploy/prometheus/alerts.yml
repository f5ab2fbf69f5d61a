# Each alert has a test in alerts.test.yml and an entry in docs/runbook.md.
# "critical": results or reports are not getting through, or are wrong. "warning": look today.
#
# Every hub reports the same gauges from the database, so the rules take their max or min.
groups:
  - name: maldiwatch-services
    rules:
      - alert: MaldiwatchServiceDown
        expr: up{job=~"maldiwatch-(hub|worker|trainer)"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} at {{ $labels.instance }} does not answer."
          runbook: docs/runbook.md#maldiwatchservicedown

      - alert: MaldiwatchNoHub
        expr: max(up{job="maldiwatch-hub"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No hub answers, so nothing is recorded or reported."
          runbook: docs/runbook.md#maldiwatchnohub

      - alert: MaldiwatchSourceDown
        expr: max by (source) (maldiwatch_hub_source_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No hub can reach the {{ $labels.source }}."
          runbook: docs/runbook.md#maldiwatchsourcedown

      - alert: MaldiwatchDiskFull
        expr: max by (holds, site, instrument) (maldiwatch_disk_full) == 1
        labels: {severity: critical}
        annotations:
          summary: "A disk is full: {{ $labels.holds }} {{ $labels.site }} {{ $labels.instrument }}"
          runbook: docs/runbook.md#maldiwatchdiskfull

      - alert: MaldiwatchModelDamaged
        expr: max by (model, hash) (maldiwatch_model_damaged) == 1
        labels: {severity: critical}
        annotations:
          summary: "The stored file of the model {{ $labels.model }} is damaged."
          runbook: docs/runbook.md#maldiwatchmodeldamaged

      - alert: MaldiwatchQueueUnattended
        expr: |
          max by (queue) (maldiwatch_queue_consumers{queue=~"score.live|record.results|archive.live"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Nothing consumes the queue {{ $labels.queue }}."
          runbook: docs/runbook.md#maldiwatchqueueunattended

      - alert: MaldiwatchQueueBacklog
        expr: |
          max by (queue) (maldiwatch_queue_messages{queue=~"score.live|record.results|archive.live"}) > 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} live messages wait in {{ $labels.queue }}."
          runbook: docs/runbook.md#maldiwatchqueuebacklog

      - alert: MaldiwatchMessagesSetAside
        expr: max by (queue) (maldiwatch_queue_messages{queue=~".+[.](dead|parked)"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} messages that keep failing are in {{ $labels.queue }}."
          runbook: docs/runbook.md#maldiwatchmessagessetaside

      - alert: MaldiwatchSlowResults
        expr: |
          histogram_quantile(0.5,
            sum by (site, le) (rate(maldiwatch_file_to_result_seconds_bucket[10m]))) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Half of the results at {{ $labels.site }} take over a minute."
          runbook: docs/runbook.md#maldiwatchslowresults

      - alert: MaldiwatchModelUnusable
        expr: maldiwatch_worker_unusable_models > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The worker at {{ $labels.instance }} cannot load {{ $value }} models."
          runbook: docs/runbook.md#maldiwatchmodelunusable

      - alert: MaldiwatchWorkerOutOfDate
        expr: |
          time() - maldiwatch_worker_last_refresh_timestamp_seconds{job="maldiwatch-worker"} > 120
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "The worker at {{ $labels.instance }} cannot read the registry of models."
          runbook: docs/runbook.md#maldiwatchworkeroutofdate

      - alert: MaldiwatchTrainingFails
        expr: max by (task) (maldiwatch_trainer_failures) >= 2
        labels: {severity: warning}
        annotations:
          summary: "The trainer keeps failing at {{ $labels.task }}."
          runbook: docs/runbook.md#maldiwatchtrainingfails

      - alert: MaldiwatchTrainerStuck
        expr: |
          time() - maldiwatch_trainer_last_pass_timestamp_seconds{job="maldiwatch-trainer"} > 3600
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "The trainer has finished no pass for over six hours."
          runbook: docs/runbook.md#maldiwatchtrainerstuck

  - name: maldiwatch-instruments
    rules:
      - alert: MaldiwatchAgentSilent
        expr: |
          min by (site, instrument) (maldiwatch_instrument_heartbeat_age_seconds) > 90
          unless on () max(maldiwatch_hub_source_up{source="broker"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The agent of {{ $labels.site }}.{{ $labels.instrument }} has stopped sending heartbeats."
          runbook: docs/runbook.md#maldiwatchagentsilent

      - alert: MaldiwatchInstrumentIdle
        expr: min by (site, instrument) (maldiwatch_instrument_result_age_seconds) > 72 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }}.{{ $labels.instrument }} has given no spectrum for three days."
          runbook: docs/runbook.md#maldiwatchinstrumentidle

      - alert: MaldiwatchFolderUnreadable
        expr: max by (site, instrument) (maldiwatch_instrument_folder_readable) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The agent of {{ $labels.site }}.{{ $labels.instrument }} cannot read its data folder."
          runbook: docs/runbook.md#maldiwatchfolderunreadable

      - alert: MaldiwatchAgentBacklog
        expr: max by (site, instrument) (maldiwatch_instrument_backlog_age_seconds) > 300
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Files have waited on {{ $labels.site }}.{{ $labels.instrument }} for over five minutes."
          runbook: docs/runbook.md#maldiwatchagentbacklog

      - alert: MaldiwatchClockWrong
        expr: min by (site, instrument) (abs(maldiwatch_instrument_clock_offset_seconds)) > 120
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ $labels.site }}.{{ $labels.instrument }} is {{ $value | humanizeDuration }} out."
          runbook: docs/runbook.md#maldiwatchclockwrong

      - alert: MaldiwatchManyRefusals
        expr: |
          sum by (site, instrument) (increase(maldiwatch_results_total{stream="live", outcome="refuse"}[1h]))
          > 5 + 0.1 * sum by (site, instrument) (increase(maldiwatch_results_total{stream="live"}[1h]))
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of the files of {{ $labels.site }}.{{ $labels.instrument }} are refused."
          runbook: docs/runbook.md#maldiwatchmanyrefusals

  - name: maldiwatch-drift
    rules:
      - alert: MaldiwatchInstrumentDrift
        expr: max by (site, instrument, measure) (maldiwatch_drift_signal{model=""}) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }}.{{ $labels.instrument }} has drifted: {{ $labels.measure }}."
          runbook: docs/runbook.md#maldiwatchinstrumentdrift

      - alert: MaldiwatchModelDrift
        expr: |
          max by (site, instrument, model, hash, measure)
            (maldiwatch_drift_signal{measure=~"no_call|score|confidence"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "The answers of {{ $labels.model }} on {{ $labels.site }}.{{ $labels.instrument }} have changed: {{ $labels.measure }}."
          runbook: docs/runbook.md#maldiwatchmodeldrift

      - alert: MaldiwatchModelErrors
        expr: |
          max by (site, instrument, model, hash, measure)
            (maldiwatch_drift_signal{measure=~"very_major|major|wrong"}) == 1
          and on (site, hash) maldiwatch_serving_model_info
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} errs too often on {{ $labels.site }}.{{ $labels.instrument }}: {{ $labels.measure }}."
          runbook: docs/runbook.md#maldiwatchmodelerrors

      - alert: MaldiwatchModelFailing
        expr: max by (site, model, hash) (maldiwatch_serving_model_failing) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} cannot meet its limits at {{ $labels.site }}, and calls have stopped."
          runbook: docs/runbook.md#maldiwatchmodelfailing

      - alert: MaldiwatchSpectraUnmatched
        expr: max by (site, instrument) (maldiwatch_drift_value_ratio{measure="unmatched"}) > 0.75
        labels: {severity: warning}
        annotations:
          summary: "Most spectra of {{ $labels.site }}.{{ $labels.instrument }} match nothing in its reference."
          runbook: docs/runbook.md#maldiwatchspectraunmatched

      - alert: MaldiwatchNoReference
        expr: |
          max by (site, instrument) (maldiwatch_instrument_has_reference) == 0
          and sum by (site, instrument) (increase(maldiwatch_results_total{stream="live"}[1d])) > 100
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }}.{{ $labels.instrument }} has no reference, so its drift is not measured."
          runbook: docs/runbook.md#maldiwatchnoreference

      - alert: MaldiwatchDriftBehind
        expr: min(maldiwatch_drift_unread_results) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The drift charts are {{ $value }} results behind."
          runbook: docs/runbook.md#maldiwatchdriftbehind

  - name: maldiwatch-reports
    rules:
      - alert: MaldiwatchReportingBehind
        expr: min(maldiwatch_reporting_lag_seconds) > 120
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "Isolates are due, and no report is being composed."
          runbook: docs/runbook.md#maldiwatchreportingbehind

      - alert: MaldiwatchOutboxStuck
        expr: |
          max by (site) (maldiwatch_outbox_age_seconds) > 600
          unless on (site) maldiwatch_outbox_paused == 1
        labels: {severity: critical}
        annotations:
          summary: "A report has waited {{ $value | humanizeDuration }} for the LIS of {{ $labels.site }}."
          runbook: docs/runbook.md#maldiwatchoutboxstuck

      - alert: MaldiwatchOutboxPaused
        expr: max by (site) (maldiwatch_outbox_paused) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The outbox of {{ $labels.site }} is paused."
          runbook: docs/runbook.md#maldiwatchoutboxpaused

      - alert: MaldiwatchReportsParked
        expr: max by (site) (maldiwatch_outbox_messages{state="parked"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "The LIS of {{ $labels.site }} has rejected {{ $value }} messages."
          runbook: docs/runbook.md#maldiwatchreportsparked

      - alert: MaldiwatchHoldingListWaits
        expr: max by (site) (maldiwatch_holding_list_entries) > 0
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "The holding list of {{ $labels.site }} has not been empty for four hours."
          runbook: docs/runbook.md#maldiwatchholdinglistwaits

      - alert: MaldiwatchCloneMatched
        expr: max by (site, clone) (maldiwatch_watched_clone_matches) > 0
        labels: {severity: warning}
        annotations:
          summary: "Watched clone {{ $labels.clone }} at {{ $labels.site }} has {{ $value }} new matches."
          runbook: docs/runbook.md#maldiwatchclonematched

      - alert: MaldiwatchCloneBlind
        expr: max by (site, clone) (maldiwatch_watched_clone_blind) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Nothing can match watched clone {{ $labels.clone }} at {{ $labels.site }}."
          runbook: docs/runbook.md#maldiwatchcloneblind

      - alert: MaldiwatchClusterFound
        expr: max by (site) (maldiwatch_new_clusters) > 0
        labels: {severity: warning}
        annotations:
          summary: "A rare pattern has appeared in several patients at {{ $labels.site }}."
          runbook: docs/runbook.md#maldiwatchclusterfound
