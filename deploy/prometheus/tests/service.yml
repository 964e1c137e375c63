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
              runbook_url: /user/runbook.html#greenroomdown

  - name: one of several worlds vanishes, and not one that comes back or changes a label
    interval: 10s
    input_series:
      - { series: 'up{job="greenroom", instance="village"}', values: 1x400 }
      - { series: 'up{job="greenroom", instance="harbour"}', values: 1 1 1 stale }
      - { series: 'up{job="greenroom", instance="moved"}', values: 1 1 1 stale _ _ 1x394 }
      - { series: 'up{job="greenroom", instance="upgraded", version="1"}', values: 1 1 1 stale }
      - { series: 'up{job="greenroom", instance="upgraded", version="2"}', values: _ _ _ 1x397 }
    alert_rule_test:
      - { eval_time: 1m20s, alertname: GreenroomDown }
      - eval_time: 1m30s
        alertname: GreenroomDown
        exp_alerts: &harbour
          - exp_labels: { severity: critical, job: greenroom, instance: harbour }
            exp_annotations:
              summary: harbour cannot be scraped.
              runbook_url: /user/runbook.html#greenroomdown
      - { eval_time: 1h, alertname: GreenroomDown, exp_alerts: *harbour }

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
              runbook_url: /user/runbook.html#greenroomdown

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
              runbook_url: /user/runbook.html#greenroomrestarting
      - { eval_time: 20m, alertname: GreenroomRestarting }

  - name: a stalled world, and not one that rests for a reason
    interval: 10s
    input_series:
      - { series: 'greenroom_ticks_total{instance="stuck"}', values: 0+200x5 1000x24 }
      - { series: 'greenroom_stalled{instance="stuck"}', values: 0x5 1x24 }
      - { series: 'greenroom_ticks_total{instance="running"}', values: 0+200x30 }
      - { series: 'greenroom_stalled{instance="running"}', values: 0x30 }
      - { series: 'greenroom_ticks_total{instance="paused"}', values: 0+200x5 1000x24 }
      - { series: 'greenroom_stalled{instance="paused"}', values: 0x30 }
      - { series: 'greenroom_ticks_total{instance="long-ticks"}', values: 0+1x30 }
      - { series: 'greenroom_stalled{instance="long-ticks"}', values: 1x30 }
    alert_rule_test:
      - { eval_time: 2m, alertname: GreenroomWorldStalled }
      - eval_time: 3m
        alertname: GreenroomWorldStalled
        exp_alerts:
          - exp_labels: { severity: critical, instance: stuck }
            exp_annotations:
              summary: stuck is not paused, and has finished no tick for a minute.
              runbook_url: /user/runbook.html#greenroomworldstalled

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
              runbook_url: /user/runbook.html#greenroomtickoverruns
