# Each case has series that must raise the alert, and their near misses. An alert that is not listed fails the case.
rule_files: [../rules/recording.yml, ../rules/alerts.yml]
evaluation_interval: 10s
group_eval_order:
  - greenroom.recording
  - greenroom.service
  - greenroom.mail
  - greenroom.scripts
  - greenroom.storage
  - greenroom.cluster
  - greenroom.standby

tests:
  - name: a journal that cannot be written, until it can
    interval: 10s
    input_series:
      - { series: 'greenroom_storage_failing{instance="full"}', values: 0 1x9 0x5 }
      - { series: 'greenroom_storage_failing{instance="hiccup"}', values: 0x3 1 0x11 }
    alert_rule_test:
      - eval_time: 40s
        alertname: GreenroomStorageFailing
        exp_alerts:
          - exp_labels: { severity: critical, instance: full }
            exp_annotations:
              summary: full cannot write its journal, so the world is paused.
              runbook_url: /user/runbook.html#greenroomstoragefailing
      - { eval_time: 2m, alertname: GreenroomStorageFailing }

  - name: a failed checkpoint
    interval: 10s
    input_series:
      - { series: 'greenroom_checkpoints_total{instance="w", result="failed"}', values: 0x5 1x54 }
      - { series: 'greenroom_checkpoints_total{instance="fine", result="failed"}', values: 0x60 }
      - { series: 'greenroom_checkpoints_total{instance="fine", result="ok"}', values: 0+1x60 }
    alert_rule_test:
      - eval_time: 2m
        alertname: GreenroomCheckpointsFailing
        exp_alerts:
          - exp_labels: { severity: warning, instance: w, result: failed }
            exp_annotations:
              summary: w has failed to write a checkpoint.
              runbook_url: /user/runbook.html#greenroomcheckpointsfailing
      - { eval_time: 8m, alertname: GreenroomCheckpointsFailing }
