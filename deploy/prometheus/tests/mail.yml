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
  - name: a mailbox that grows or is full, and not a burst, a crowd or a pause
    interval: 10s
    input_series:
      - { series: 'greenroom_paused{instance="w"}', values: 0x30 }
      - { series: 'greenroom_paused{instance="paused"}', values: 1x30 }
      - { series: 'greenroom_mailbox_depth{instance="w", actor="growing"}', values: 0+2000x30 }
      - { series: 'greenroom_mailbox_depth_peak{instance="w", actor="growing"}', values: 0+2000x30 }
      - { series: 'greenroom_mailbox_depth{instance="w", actor="full"}', values: 100000x30 }
      - { series: 'greenroom_mailbox_depth_peak{instance="w", actor="full"}', values: 100000x30 }
      - { series: 'greenroom_mailbox_depth{instance="w", actor="burst"}', values: 0 0 90000 60000 30000 10000 0x24 }
      - series: 'greenroom_mailbox_depth_peak{instance="w", actor="burst"}'
        values: 0 0 90000 60000 30000 10000 0x24
      - { series: 'greenroom_mailbox_depth{instance="w", actor="shallow"}', values: 0+20x30 }
      - { series: 'greenroom_mailbox_depth_peak{instance="w", actor="shallow"}', values: 0+20x30 }
      - { series: 'greenroom_mailbox_depth{instance="w", actor="crowd"}', values: 50000x30 }
      - { series: 'greenroom_mailbox_depth_peak{instance="w", actor="crowd"}', values: 1x30 }
      - { series: 'greenroom_mailbox_depth{instance="paused", actor="waiting"}', values: 0+2000x30 }
      - { series: 'greenroom_mailbox_depth_peak{instance="paused", actor="waiting"}', values: 0+2000x30 }
    alert_rule_test:
      - { eval_time: 20s, alertname: GreenroomMailboxGrowing }
      - eval_time: 50s
        alertname: GreenroomMailboxGrowing
        exp_alerts:
          - exp_labels: { severity: warning, instance: w, actor: growing }
            exp_annotations:
              summary: 10k messages wait for growing on w.
              runbook_url: /user/runbook.html#greenroommailboxgrowing
          - exp_labels: { severity: warning, instance: w, actor: full }
            exp_annotations:
              summary: 100k messages wait for full on w.
              runbook_url: /user/runbook.html#greenroommailboxgrowing

  - name: the alert ends when the backlog has drained
    interval: 10s
    input_series:
      - { series: 'greenroom_paused{instance="w"}', values: 0x30 }
      - { series: 'greenroom_mailbox_depth{instance="w", actor="clerk"}', values: 5000x9 0x20 }
      - { series: 'greenroom_mailbox_depth_peak{instance="w", actor="clerk"}', values: 5000x9 0x20 }
    alert_rule_test:
      - eval_time: 1m
        alertname: GreenroomMailboxGrowing
        exp_alerts:
          - exp_labels: { severity: warning, instance: w, actor: clerk }
            exp_annotations:
              summary: 5k messages wait for clerk on w.
              runbook_url: /user/runbook.html#greenroommailboxgrowing
      - { eval_time: 2m, alertname: GreenroomMailboxGrowing }

  - name: slow mail, and not what has waited out a pause or a slow clock
    interval: 10s
    input_series:
      - { series: 'greenroom_tick_period_seconds{instance="w"}', values: 0.05x30 }
      - { series: 'greenroom_tick_period_seconds{instance="slow-clock"}', values: 2x30 }
      - { series: 'greenroom_message_wait_seconds_bucket{instance="w", actor="slow", le="1"}', values: 0x30 }
      - { series: 'greenroom_message_wait_seconds_bucket{instance="w", actor="slow", le="5"}', values: 0+100x30 }
      - { series: 'greenroom_message_wait_seconds_bucket{instance="w", actor="slow", le="+Inf"}', values: 0+100x30 }
      - { series: 'greenroom_message_wait_seconds_bucket{instance="w", actor="quick", le="1"}', values: 0+100x30 }
      - { series: 'greenroom_message_wait_seconds_bucket{instance="w", actor="quick", le="5"}', values: 0+100x30 }
      - { series: 'greenroom_message_wait_seconds_bucket{instance="w", actor="quick", le="+Inf"}', values: 0+100x30 }
      - { series: 'greenroom_message_wait_seconds_bucket{instance="w", actor="idle", le="1"}', values: 0x30 }
      - { series: 'greenroom_message_wait_seconds_bucket{instance="w", actor="idle", le="5"}', values: 0x30 }
      - { series: 'greenroom_message_wait_seconds_bucket{instance="w", actor="idle", le="+Inf"}', values: 0x30 }
      - { series: 'greenroom_message_wait_seconds_bucket{instance="w", actor="resumed", le="1"}', values: 0x30 }
      - { series: 'greenroom_message_wait_seconds_bucket{instance="w", actor="resumed", le="5"}', values: 0x8 100x21 }
      - series: 'greenroom_message_wait_seconds_bucket{instance="w", actor="resumed", le="+Inf"}'
        values: 0x8 100x21
      - { series: 'greenroom_message_wait_seconds_bucket{instance="slow-clock", actor="clock", le="1"}', values: 0x30 }
      - series: 'greenroom_message_wait_seconds_bucket{instance="slow-clock", actor="clock", le="5"}'
        values: 0+100x30
      - series: 'greenroom_message_wait_seconds_bucket{instance="slow-clock", actor="clock", le="+Inf"}'
        values: 0+100x30
    alert_rule_test:
      - { eval_time: 2m, alertname: GreenroomSlowDelivery }
      - eval_time: 2m20s
        alertname: GreenroomSlowDelivery
        exp_alerts:
          - exp_labels: { severity: warning, instance: w, actor: slow }
            exp_annotations:
              summary: Mail for slow on w waits 4.96s.
              runbook_url: /user/runbook.html#greenroomslowdelivery

  - name: a stream of dead letters, and not a trickle or one burst
    interval: 10s
    input_series:
      - { series: 'greenroom_dead_letters_total{instance="w", reason="no_handler"}', values: 0+50x30 }
      - { series: 'greenroom_dead_letters_total{instance="w", reason="no_actor"}', values: 0+2x30 }
      - { series: 'greenroom_dead_letters_total{instance="w", reason="mailbox_full"}', values: 0x8 9000x21 }
    alert_rule_test:
      - { eval_time: 2m, alertname: GreenroomDeadLetters }
      - eval_time: 2m20s
        alertname: GreenroomDeadLetters
        exp_alerts:
          - exp_labels: { severity: warning, instance: w, reason: no_handler }
            exp_annotations:
              summary: w loses 5 messages a second to no_handler.
              runbook_url: /user/runbook.html#greenroomdeadletters
