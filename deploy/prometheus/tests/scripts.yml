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
  - name: errors that go on
    interval: 10s
    input_series:
      - { series: 'greenroom_lua_errors_total{instance="w", actor="guard"}', values: 0+20x40 }
      - { series: 'greenroom_lua_errors_total{instance="w", actor="wolf"}', values: 0x30 50x9 }
    alert_rule_test:
      - { eval_time: 4m, alertname: GreenroomScriptErrors }
      - eval_time: 6m
        alertname: GreenroomScriptErrors
        exp_alerts:
          - exp_labels: { severity: warning, instance: w, actor: guard }
            exp_annotations:
              summary: guard on w raises 2 errors a second.
              runbook_url: /user/runbook.html#greenroomscripterrors

  - name: a quarantine, until it is lifted
    interval: 10s
    input_series:
      - { series: 'greenroom_actors_quarantined{instance="w", actor="guard"}', values: 0 2x6 0x6 }
      - { series: 'greenroom_actors_quarantined{instance="w", actor="wolf"}', values: 0x14 }
    alert_rule_test:
      - eval_time: 30s
        alertname: GreenroomActorsQuarantined
        exp_alerts:
          - exp_labels: { severity: warning, instance: w, actor: guard }
            exp_annotations:
              summary: w has 2 of the kind guard in quarantine.
              runbook_url: /user/runbook.html#greenroomactorsquarantined
      - { eval_time: 2m, alertname: GreenroomActorsQuarantined }

  - name: a world that stays near its memory limit
    interval: 10s
    input_series:
      - { series: 'greenroom_world_memory_bytes{instance="w"}', values: 90x40 }
      - { series: 'greenroom_world_memory_limit_bytes{instance="w"}', values: 100x40 }
      - { series: 'greenroom_world_memory_bytes{instance="burst"}', values: 99x20 70x19 }
      - { series: 'greenroom_world_memory_limit_bytes{instance="burst"}', values: 100x40 }
    alert_rule_test:
      - { eval_time: 4m, alertname: GreenroomMemoryNearlyFull }
      - eval_time: 6m
        alertname: GreenroomMemoryNearlyFull
        exp_alerts:
          - exp_labels: { severity: warning, instance: w }
            exp_annotations:
              summary: w uses 90% of limits.world_memory.
              runbook_url: /user/runbook.html#greenroommemorynearlyfull

  - name: a kind that is refused memory, until five minutes after
    interval: 10s
    input_series:
      - { series: 'greenroom_memory_refusals_total{instance="w", actor="guard"}', values: 0 0 7x40 }
      - { series: 'greenroom_memory_refusals_total{instance="w", actor="wolf"}', values: 0x42 }
    alert_rule_test:
      - eval_time: 30s
        alertname: GreenroomMemoryRefused
        exp_alerts:
          - exp_labels: { severity: warning, instance: w, actor: guard }
            exp_annotations:
              summary: w is out of memory, and holds back the kind guard.
              runbook_url: /user/runbook.html#greenroommemoryrefused
      - { eval_time: 6m, alertname: GreenroomMemoryRefused }

  - name: output that a backend leaves unacknowledged
    interval: 10s
    input_series:
      - { series: 'greenroom_backend_output_bytes{instance="w"}', values: 60x20 }
      - { series: 'greenroom_backend_output_limit_bytes{instance="w"}', values: 100x20 }
      - { series: 'greenroom_backend_output_bytes{instance="burst"}', values: 90x3 1x16 }
      - { series: 'greenroom_backend_output_limit_bytes{instance="burst"}', values: 100x20 }
    alert_rule_test:
      - { eval_time: 30s, alertname: GreenroomBackendOutputPilingUp }
      - eval_time: 2m
        alertname: GreenroomBackendOutputPilingUp
        exp_alerts:
          - exp_labels: { severity: warning, instance: w }
            exp_annotations:
              summary: w keeps 60% of limits.backend_output_bytes for a backend.
              runbook_url: /user/runbook.html#greenroombackendoutputpilingup

  - name: a refused reload, until one succeeds
    interval: 10s
    input_series:
      - { series: 'greenroom_reload_failing{instance="w"}', values: 0 0 1x10 0x6 }
      - { series: 'greenroom_reload_failing{instance="fine"}', values: 0x19 }
    alert_rule_test:
      - eval_time: 2m
        alertname: GreenroomReloadFailed
        exp_alerts:
          - exp_labels: { severity: warning, instance: w }
            exp_annotations:
              summary: w refused a reload, and runs its earlier scripts.
              runbook_url: /user/runbook.html#greenroomreloadfailed
      - { eval_time: 3m, alertname: GreenroomReloadFailed }

  - name: a service that fails half of its requests, beside one that fails few and one that refuses many
    interval: 10s
    input_series:
      - { series: 'greenroom_service_requests_total{instance="w", service="shop", result="2xx"}', values: 0+5x60 }
      - { series: 'greenroom_service_requests_total{instance="w", service="shop", result="timeout"}', values: 0+5x60 }
      - { series: 'greenroom_service_requests_total{instance="w", service="llm", result="2xx"}', values: 0+9x60 }
      - { series: 'greenroom_service_requests_total{instance="w", service="llm", result="5xx"}', values: 0+1x60 }
      - { series: 'greenroom_service_requests_total{instance="w", service="bank", result="4xx"}', values: 0+9x60 }
      - { series: 'greenroom_service_requests_total{instance="w", service="bank", result="5xx"}', values: 0x60 }
    alert_rule_test:
      - { eval_time: 4m, alertname: GreenroomServiceFailing }
      - eval_time: 6m
        alertname: GreenroomServiceFailing
        exp_alerts:
          - exp_labels: { severity: warning, instance: w, service: shop }
            exp_annotations:
              summary: shop fails 50% of w's requests.
              runbook_url: /user/runbook.html#greenroomservicefailing

  - name: actors that overload keeps slowing
    interval: 10s
    input_series:
      - { series: 'greenroom_slowed_turns_total{instance="w", actor="thinker"}', values: 0+50x24 1200x12 }
      - { series: 'greenroom_slowed_turns_total{instance="w", actor="burst"}', values: 0x12 40x24 }
    alert_rule_test:
      - eval_time: 3m
        alertname: GreenroomActorsSlowed
        exp_alerts:
          - exp_labels: { severity: warning, instance: w, actor: thinker }
            exp_annotations:
              summary: w is overloaded, and slows the kind thinker.
              runbook_url: /user/runbook.html#greenroomactorsslowed
      - { eval_time: 6m, alertname: GreenroomActorsSlowed }
