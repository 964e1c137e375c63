# Each case has series that must raise the alert, and their near misses. An alert that is not listed fails the case.
rule_files: [../rules/recording.yml, ../rules/alerts.yml]
evaluation_interval: 10s
group_eval_order:
  [greenroom.recording, greenroom.service, greenroom.mail, greenroom.scripts, greenroom.storage, greenroom.cluster]

tests:
  - name: a service that stays down
    interval: 10s
    input_series:
      - { series: 'up{job="greenroom", instance="gone"}', values: 1 0x12 }
      - { series: 'up{job="greenroom", instance="restarted"}', values: 1 0 0 1x10 }
      - { series: 'up{job="other", instance="other"}', values: 0x13 }
    alert_rule_test:
      - { eval_time: 30s, alertname: GreenroomDown }
      - eval_time: 2m
        alertname: GreenroomDown
        exp_alerts:
          - exp_labels: { severity: critical, job: greenroom, instance: gone }
            exp_annotations:
              summary: gone cannot be scraped.
              runbook_url: docs/runbook.md#greenroomdown

  - name: no target at all
    interval: 10s
    input_series:
      - { series: 'up{job="other", instance="other"}', values: 1x12 }
    alert_rule_test:
      - eval_time: 2m
        alertname: GreenroomDown
        exp_alerts:
          - exp_labels: { severity: critical, job: greenroom }
            exp_annotations:
              summary: greenroom cannot be scraped.
              runbook_url: docs/runbook.md#greenroomdown

  - name: a crash loop, and not an upgrade
    interval: 10s
    input_series:
      - { series: 'process_start_time_seconds{job="greenroom", instance="looping"}', values: 1x2 30x2 60x2 90x120 }
      - { series: 'process_start_time_seconds{job="greenroom", instance="upgraded"}', values: 1x2 30x126 }
    alert_rule_test:
      - eval_time: 2m
        alertname: GreenroomRestarting
        exp_alerts:
          - exp_labels: { severity: warning, job: greenroom, instance: looping }
            exp_annotations:
              summary: looping has restarted 3 times in 15 minutes.
              runbook_url: docs/runbook.md#greenroomrestarting
      - { eval_time: 20m, alertname: GreenroomRestarting }

  - name: a stalled world, and not one that rests for a reason
    interval: 10s
    input_series:
      - { series: 'greenroom_ticks_total{instance="stuck"}', values: 0+200x5 1000x24 }
      - { series: 'greenroom_paused{instance="stuck"}', values: 0x30 }
      - { series: 'greenroom_ready{instance="stuck"}', values: 1x30 }
      - { series: 'greenroom_storage_failing{instance="stuck"}', values: 0x30 }
      - { series: 'greenroom_tick_period_seconds{instance="stuck"}', values: 0.05x30 }
      - { series: 'greenroom_ticks_total{instance="running"}', values: 0+200x30 }
      - { series: 'greenroom_paused{instance="running"}', values: 0x30 }
      - { series: 'greenroom_ready{instance="running"}', values: 1x30 }
      - { series: 'greenroom_storage_failing{instance="running"}', values: 0x30 }
      - { series: 'greenroom_tick_period_seconds{instance="running"}', values: 0.05x30 }
      - { series: 'greenroom_ticks_total{instance="paused"}', values: 0+200x5 1000x24 }
      - { series: 'greenroom_paused{instance="paused"}', values: 0x5 1x24 }
      - { series: 'greenroom_ready{instance="paused"}', values: 1x30 }
      - { series: 'greenroom_storage_failing{instance="paused"}', values: 0x30 }
      - { series: 'greenroom_tick_period_seconds{instance="paused"}', values: 0.05x30 }
      - { series: 'greenroom_ticks_total{instance="resumed"}', values: 1000x15 1200+200x14 }
      - { series: 'greenroom_paused{instance="resumed"}', values: 1x15 0x14 }
      - { series: 'greenroom_ready{instance="resumed"}', values: 1x30 }
      - { series: 'greenroom_storage_failing{instance="resumed"}', values: 0x30 }
      - { series: 'greenroom_tick_period_seconds{instance="resumed"}', values: 0.05x30 }
      - { series: 'greenroom_ticks_total{instance="recovering"}', values: 0x30 }
      - { series: 'greenroom_paused{instance="recovering"}', values: 0x30 }
      - { series: 'greenroom_ready{instance="recovering"}', values: 0x30 }
      - { series: 'greenroom_storage_failing{instance="recovering"}', values: 0x30 }
      - { series: 'greenroom_tick_period_seconds{instance="recovering"}', values: 0.05x30 }
      - { series: 'greenroom_ticks_total{instance="disk-full"}', values: 1000x30 }
      - { series: 'greenroom_paused{instance="disk-full"}', values: 0x30 }
      - { series: 'greenroom_ready{instance="disk-full"}', values: 1x30 }
      - { series: 'greenroom_storage_failing{instance="disk-full"}', values: 1x30 }
      - { series: 'greenroom_tick_period_seconds{instance="disk-full"}', values: 0.05x30 }
      - { series: 'greenroom_ticks_total{instance="slow-clock"}', values: 0x9 1x9 2x10 }
      - { series: 'greenroom_paused{instance="slow-clock"}', values: 0x30 }
      - { series: 'greenroom_ready{instance="slow-clock"}', values: 1x30 }
      - { series: 'greenroom_storage_failing{instance="slow-clock"}', values: 0x30 }
      - { series: 'greenroom_tick_period_seconds{instance="slow-clock"}', values: 100x30 }
    alert_rule_test:
      - { eval_time: 2m, alertname: GreenroomWorldStalled }
      - eval_time: 3m
        alertname: GreenroomWorldStalled
        exp_alerts:
          - exp_labels: { severity: critical, instance: stuck }
            exp_annotations:
              summary: stuck is not paused, and has finished no tick for a minute.
              runbook_url: docs/runbook.md#greenroomworldstalled

  - name: overruns that last
    interval: 10s
    input_series:
      - { series: 'greenroom_ticks_total{instance="busy"}', values: 0+100x30 }
      - { series: 'greenroom_tick_overruns_total{instance="busy"}', values: 0+50x30 }
      - { series: 'greenroom_ticks_total{instance="rare"}', values: 0+200x30 }
      - { series: 'greenroom_tick_overruns_total{instance="rare"}', values: 0+10x30 }
      - { series: 'greenroom_ticks_total{instance="hiccup"}', values: 0+200x30 }
      - { series: 'greenroom_tick_overruns_total{instance="hiccup"}', values: 0x8 150x21 }
      - { series: 'greenroom_ticks_total{instance="paused"}', values: 500x30 }
      - { series: 'greenroom_tick_overruns_total{instance="paused"}', values: 400x30 }
    alert_rule_test:
      - { eval_time: 2m, alertname: GreenroomTickOverruns }
      - eval_time: 2m20s
        alertname: GreenroomTickOverruns
        exp_alerts:
          - exp_labels: { severity: warning, instance: busy }
            exp_annotations:
              summary: 50% of the ticks of busy take too long.
              runbook_url: docs/runbook.md#greenroomtickoverruns
