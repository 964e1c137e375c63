groups:
  - name: greenroom.recording
    rules:
      - record: instance:greenroom_ticks:rate1m
        expr: rate(greenroom_ticks_total[1m])
      - record: instance:greenroom_tick_overruns:ratio_rate1m
        expr: rate(greenroom_tick_overruns_total[1m]) / (rate(greenroom_ticks_total[1m]) > 0)
      - record: instance:greenroom_tick_seconds:p99_1m
        expr: histogram_quantile(0.99, rate(greenroom_tick_seconds_bucket[1m]))
      - record: reason:greenroom_dead_letters:rate1m
        expr: rate(greenroom_dead_letters_total[1m])
      - record: actor:greenroom_messages:rate1m
        expr: rate(greenroom_messages_total[1m])
      - record: actor:greenroom_message_wait_seconds:p99_1m
        expr: histogram_quantile(0.99, rate(greenroom_message_wait_seconds_bucket[1m]))
      - record: actor:greenroom_handler_seconds:p99_1m
        expr: histogram_quantile(0.99, rate(greenroom_handler_seconds_bucket[1m]))
      - record: actor:greenroom_lua_seconds:rate1m
        expr: rate(greenroom_lua_seconds_total[1m])
      - record: actor:greenroom_lua_errors:rate1m
        expr: rate(greenroom_lua_errors_total[1m])
