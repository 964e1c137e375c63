groups:
  - name: greenroom.service
    rules:
      # A target that service discovery drops has no `up` any more, so each is remembered for a day.
      - alert: GreenroomDown
        expr: |
          up{job="greenroom"} == 0
            or (last_over_time(up{job="greenroom"}[1d]) unless on (instance) up{job="greenroom"})
            or absent_over_time(up{job="greenroom"}[1d])
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: '{{ or $labels.instance "greenroom" }} cannot be scraped.'
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroomdown"

      - alert: GreenroomRestarting
        expr: changes(process_start_time_seconds{job="greenroom"}[15m]) >= 3
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in 15 minutes."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroomrestarting"

      # greenroom_stalled alone would also fire for a world whose ticks each take some seconds.
      - alert: GreenroomWorldStalled
        expr: instance:greenroom_ticks:rate1m == 0 and greenroom_stalled == 1
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is not paused, and has finished no tick for a minute."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroomworldstalled"

      - alert: GreenroomTickOverruns
        expr: instance:greenroom_tick_overruns:ratio_rate1m > 0.1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the ticks of {{ $labels.instance }} take too long."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroomtickoverruns"

  - name: greenroom.mail
    rules:
      # A full mailbox grows no more, so this asks whether the backlog has failed to halve. The peak tells one deep
      # mailbox from a large crowd with a letter each.
      - alert: GreenroomMailboxGrowing
        expr: |
          greenroom_mailbox_depth > 1000
            and greenroom_mailbox_depth_peak > 100
            and greenroom_mailbox_depth > max_over_time(greenroom_mailbox_depth[1m]) / 2
            unless ignoring (actor) greenroom_paused == 1
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanize }} messages wait for {{ $labels.actor }} on {{ $labels.instance }}."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroommailboxgrowing"

      # Mail may have to wait for the next tick, so a slow clock raises the threshold.
      - alert: GreenroomSlowDelivery
        expr: |
          actor:greenroom_message_wait_seconds:p99_1m
            > ignoring (actor) group_left clamp_min(10 * greenroom_tick_period_seconds, 1)
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Mail for {{ $labels.actor }} on {{ $labels.instance }} waits {{ $value | humanizeDuration }}."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroomslowdelivery"

      - alert: GreenroomDeadLetters
        expr: reason:greenroom_dead_letters:rate1m > 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} loses {{ $value | humanize }} messages a second to {{ $labels.reason }}."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroomdeadletters"

  - name: greenroom.scripts
    rules:
      - alert: GreenroomScriptErrors
        expr: actor:greenroom_lua_errors:rate1m > 0.1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.actor }} on {{ $labels.instance }} raises {{ $value | humanize }} errors a second."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroomscripterrors"

      - alert: GreenroomActorsSlowed
        expr: sum by (instance, actor) (rate(greenroom_slowed_turns_total[1m])) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is overloaded, and slows the kind {{ $labels.actor }}."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroomactorsslowed"

      - alert: GreenroomActorsQuarantined
        expr: greenroom_actors_quarantined > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has {{ $value }} of the kind {{ $labels.actor }} in quarantine."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroomactorsquarantined"

      - alert: GreenroomMemoryNearlyFull
        expr: greenroom_world_memory_bytes / greenroom_world_memory_limit_bytes > 0.8
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of limits.world_memory."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroommemorynearlyfull"

      - alert: GreenroomMemoryRefused
        expr: increase(greenroom_memory_refusals_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is out of memory, and holds back the kind {{ $labels.actor }}."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroommemoryrefused"

      - alert: GreenroomBackendOutputPilingUp
        expr: greenroom_backend_output_bytes / greenroom_backend_output_limit_bytes > 0.5
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} keeps {{ $value | humanizePercentage }} of limits.backend_output_bytes for a backend."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroombackendoutputpilingup"

      - alert: GreenroomReloadFailed
        expr: greenroom_reload_failing == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} refused a reload, and runs its earlier scripts."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroomreloadfailed"

      # A 4xx is often a script's ordinary business, such as "no such item", so it is no failure here.
      - alert: GreenroomServiceFailing
        expr: |
          sum without (result) (rate(greenroom_service_requests_total{result!~"2xx|3xx|4xx|cancelled"}[2m]))
            / sum without (result) (rate(greenroom_service_requests_total{result!="cancelled"}[2m])) > 0.2
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.service }} fails {{ $value | humanizePercentage }} of {{ $labels.instance }}'s requests."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroomservicefailing"

  - name: greenroom.storage
    rules:
      - alert: GreenroomStorageFailing
        expr: greenroom_storage_failing == 1
        for: 20s
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot write its journal, so the world is paused."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroomstoragefailing"

      - alert: GreenroomCheckpointsFailing
        expr: increase(greenroom_checkpoints_total{result="failed"}[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has failed to write a checkpoint."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroomcheckpointsfailing"

  # A world without a cluster.url has none of these series.
  - name: greenroom.cluster
    rules:
      - alert: GreenroomClusterDisconnected
        expr: greenroom_cluster_connected == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot reach NATS, and so no other world."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroomclusterdisconnected"

      # A world that is down is no alert by itself: it has its own, or it has been retired.
      - alert: GreenroomClusterLag
        expr: greenroom_cluster_lag_seconds > 10 and ignoring (world) greenroom_cluster_connected == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Mail from {{ $labels.instance }} has waited {{ $value | humanizeDuration }} for {{ $labels.world }}."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroomclusterlag"

      # The window is shorter than the wait, so that a rolling upgrade's few refusals pass.
      - alert: GreenroomMigrationsFailing
        expr: |
          increase(greenroom_cluster_migrations_total{result!~"ok|arrived|interrupted"}[2m]) > 0
            and ignoring (result) greenroom_cluster_connected == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Actors cannot leave {{ $labels.instance }}: {{ $labels.result }}."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroommigrationsfailing"

  # A world without cluster.standby has none of these series. A follower has none of the world's, so it raises none of
  # the alerts above that are about the world.
  - name: greenroom.standby
    rules:
      - alert: GreenroomNoLeader
        expr: max by (job, namespace, world) (greenroom_standby_role{role="leader"}) == 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "No process leads the world {{ $labels.world }}."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroomnoleader"

      # The wait lets a large world's follower restart.
      - alert: GreenroomNoFollower
        expr: greenroom_standby_followers == 0 and ignoring (role, world) greenroom_standby_role{role="leader"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "No process is ready to take over from {{ $labels.instance }}."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroomnofollower"

      - alert: GreenroomFollowerLagging
        expr: greenroom_standby_lag_ticks > 100
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is {{ $value }} ticks behind its leader."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroomfollowerlagging"

      # A process can differ before it is first scraped, and then its counter shows no increase.
      - alert: GreenroomFollowerDiffers
        expr: |
          increase(greenroom_standby_divergences_total[15m]) > 0
            or (greenroom_standby_divergences_total > 0 unless greenroom_standby_divergences_total offset 15m)
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has run ticks differently from its leader."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroomfollowerdiffers"

      # A process counts a lost history as it joins, which is usually before it is first scraped. The count may then be
      # the same as before its restart, so the process's age is tested too.
      - alert: GreenroomRecordsLost
        expr: |
          increase(greenroom_standby_lost_histories_total[1h]) > 0
            or (greenroom_standby_lost_histories_total > 0 and time() - process_start_time_seconds < 3600)
        labels:
          severity: critical
        annotations:
          summary: "The world may have gone on without acknowledged requests that {{ $labels.instance }} had."
          runbook_url: "{{ $externalURL }}/user/runbook.html#greenroomrecordslost"
