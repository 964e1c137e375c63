-- Strikes the hours, and tells the time to whoever asks.
local calendar = require("calendar")

---@class TownClock
---@field struck? integer The last hour that it struck.
local TownClock = {}

function TownClock:tick()
  local day, hour = calendar.now()
  if hour == self.struck then return end

  self.struck = hour
  body.say(("It is %d o'clock."):format((hour - 1) % 12 + 1))
  events.queue("hour", { day = day, hour = hour })
  metrics.gauge("day", day)
end

function TownClock:on_time()
  local day, hour, minute = calendar.now()
  return { day = day, hour = hour, minute = minute }
end

return TownClock
