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
  - name: a world that is cut off, until it is back
    interval: 10s
    input_series:
      - { series: 'greenroom_cluster_connected{instance="cut"}', values: 1 0x11 1x5 }
      - { series: 'greenroom_cluster_connected{instance="blink"}', values: 1x6 0x2 1x8 }
    alert_rule_test:
      - eval_time: 90s
        alertname: GreenroomClusterDisconnected
        exp_alerts:
          - exp_labels: { severity: critical, instance: cut }
            exp_annotations:
              summary: cut cannot reach NATS, and so no other world.
              runbook_url: /user/runbook.html#greenroomclusterdisconnected
      - { eval_time: 150s, alertname: GreenroomClusterDisconnected }

  - name: mail that waits for another world
    interval: 10s
    input_series:
      - { series: 'greenroom_cluster_connected{instance="w"}', values: 1x18 }
      - { series: 'greenroom_cluster_lag_seconds{instance="w", world="gone"}', values: 0 10 20 30x9 0x5 }
      - { series: 'greenroom_cluster_lag_seconds{instance="w", world="restarted"}', values: 0x7 10 20 30 0x7 }
      - { series: 'greenroom_cluster_lag_seconds{instance="w", world="busy"}', values: 2x18 }
      - { series: 'greenroom_cluster_connected{instance="cut"}', values: 0x18 }
      - { series: 'greenroom_cluster_lag_seconds{instance="cut", world="w"}', values: 30x18 }
    alert_rule_test:
      - eval_time: 100s
        alertname: GreenroomClusterLag
        exp_alerts:
          - exp_labels: { severity: warning, instance: w, world: gone }
            exp_annotations:
              summary: Mail from w has waited 30s for gone.
              runbook_url: /user/runbook.html#greenroomclusterlag
      - { eval_time: 150s, alertname: GreenroomClusterLag }

  - name: migrations that keep being refused
    interval: 10s
    input_series:
      - { series: 'greenroom_cluster_connected{instance="w"}', values: 1x60 }
      - { series: 'greenroom_cluster_migrations_total{instance="w", result="version"}', values: 0+1x40 40x19 }
      - { series: 'greenroom_cluster_migrations_total{instance="w", result="unreachable"}', values: 0x24 0+1x6 6x28 }
      - { series: 'greenroom_cluster_migrations_total{instance="w", result="ok"}', values: 0+1x60 }
      - { series: 'greenroom_cluster_migrations_total{instance="w", result="arrived"}', values: 0+1x60 }
      - { series: 'greenroom_cluster_migrations_total{instance="w", result="interrupted"}', values: 0+1x60 }
      - { series: 'greenroom_cluster_connected{instance="cut"}', values: 0x60 }
      - { series: 'greenroom_cluster_migrations_total{instance="cut", result="unreachable"}', values: 0+1x60 }
    alert_rule_test:
      - eval_time: 6m
        alertname: GreenroomMigrationsFailing
        exp_alerts:
          - exp_labels: { severity: warning, instance: w, result: version }
            exp_annotations:
              summary: "Actors cannot leave w: version."
              runbook_url: /user/runbook.html#greenroommigrationsfailing
      - { eval_time: 10m, alertname: GreenroomMigrationsFailing }
