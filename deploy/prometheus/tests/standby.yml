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
  - name: a world with no leader, and a takeover
    interval: 10s
    input_series:
      - { series: 'greenroom_standby_role{instance="a", world="lost", role="leader"}', values: 1 0x8 1x5 }
      - { series: 'greenroom_standby_role{instance="b", world="lost", role="leader"}', values: 0x15 }
      - { series: 'greenroom_standby_role{instance="b", world="lost", role="follower"}', values: 1x15 }
      - { series: 'greenroom_standby_role{instance="c", world="taken", role="leader"}', values: 1x4 0x10 }
      - { series: 'greenroom_standby_role{instance="d", world="taken", role="leader"}', values: 0x5 1x9 }
    alert_rule_test:
      - eval_time: 60s
        alertname: GreenroomNoLeader
        exp_alerts:
          - exp_labels: { severity: critical, world: lost }
            exp_annotations:
              summary: No process leads the world lost.
              runbook_url: /user/runbook.html#greenroomnoleader
      - { eval_time: 120s, alertname: GreenroomNoLeader }

  - name: a leader with no follower
    interval: 10s
    input_series:
      - { series: 'greenroom_standby_role{instance="lone", world="w", role="leader"}', values: 1x50 }
      - { series: 'greenroom_standby_followers{instance="lone"}', values: 0x40 1x9 }
      - { series: 'greenroom_standby_role{instance="upgrading", world="x", role="leader"}', values: 1x50 }
      - { series: 'greenroom_standby_followers{instance="upgrading"}', values: 1x24 0x12 1x12 }
      - { series: 'greenroom_standby_role{instance="follower", world="x", role="leader"}', values: 0x50 }
      - { series: 'greenroom_standby_followers{instance="follower"}', values: 0x50 }
    alert_rule_test:
      - eval_time: 6m
        alertname: GreenroomNoFollower
        exp_alerts:
          - exp_labels: { severity: warning, instance: lone }
            exp_annotations:
              summary: No process is ready to take over from lone.
              runbook_url: /user/runbook.html#greenroomnofollower
      - { eval_time: 8m, alertname: GreenroomNoFollower }

  - name: a follower that lags, and one that catches up
    interval: 10s
    input_series:
      - { series: 'greenroom_standby_lag_ticks{instance="slow"}', values: 500x20 0x9 }
      - { series: 'greenroom_standby_lag_ticks{instance="new"}', values: 0x12 900 600 300 200 150 110 10x10 }
    alert_rule_test:
      - eval_time: 3m
        alertname: GreenroomFollowerLagging
        exp_alerts:
          - exp_labels: { severity: warning, instance: slow }
            exp_annotations:
              summary: slow is 500 ticks behind its leader.
              runbook_url: /user/runbook.html#greenroomfollowerlagging
      - { eval_time: 4m, alertname: GreenroomFollowerLagging }

  - name: a follower that differs, also before its first scrape
    interval: 1m
    input_series:
      - { series: 'greenroom_standby_divergences_total{instance="later"}', values: 0x18 1x30 }
      - { series: 'greenroom_standby_divergences_total{instance="at-once"}', values: _x18 2x30 }
      - { series: 'greenroom_standby_divergences_total{instance="never"}', values: 0x48 }
    alert_rule_test:
      - eval_time: 20m
        alertname: GreenroomFollowerDiffers
        exp_alerts:
          - exp_labels: { severity: warning, instance: later }
            exp_annotations:
              summary: later has run ticks differently from its leader.
              runbook_url: /user/runbook.html#greenroomfollowerdiffers
          - exp_labels: { severity: warning, instance: at-once }
            exp_annotations:
              summary: at-once has run ticks differently from its leader.
              runbook_url: /user/runbook.html#greenroomfollowerdiffers
      - { eval_time: 40m, alertname: GreenroomFollowerDiffers }

  - name: a history that is kept aside, also before the first scrape and again after a restart
    interval: 1m
    input_series:
      - { series: 'greenroom_standby_lost_histories_total{instance="later"}', values: 0x68 1x80 }
      - { series: 'process_start_time_seconds{instance="later"}', values: 0x149 }
      - { series: 'greenroom_standby_lost_histories_total{instance="at-once"}', values: _x68 1x80 }
      - { series: 'process_start_time_seconds{instance="at-once"}', values: _x68 4080x80 }
      - { series: 'greenroom_standby_lost_histories_total{instance="again"}', values: 1x149 }
      - { series: 'process_start_time_seconds{instance="again"}', values: 0x68 4140x80 }
      - { series: 'greenroom_standby_lost_histories_total{instance="never"}', values: _x68 0x80 }
      - { series: 'process_start_time_seconds{instance="never"}', values: _x68 4080x80 }
    alert_rule_test:
      - eval_time: 75m
        alertname: GreenroomRecordsLost
        exp_alerts:
          - exp_labels: { severity: critical, instance: later }
            exp_annotations:
              summary: The world may have gone on without acknowledged requests that later had.
              runbook_url: /user/runbook.html#greenroomrecordslost
          - exp_labels: { severity: critical, instance: at-once }
            exp_annotations:
              summary: The world may have gone on without acknowledged requests that at-once had.
              runbook_url: /user/runbook.html#greenroomrecordslost
          - exp_labels: { severity: critical, instance: again }
            exp_annotations:
              summary: The world may have gone on without acknowledged requests that again had.
              runbook_url: /user/runbook.html#greenroomrecordslost
      - { eval_time: 140m, alertname: GreenroomRecordsLost }
