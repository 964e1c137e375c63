-- The time of day in the village, worked out from simulated time.

---@class village.calendar
local calendar = {}

---@return integer day From 1.
---@return integer hour From 0 to 23.
---@return integer minute
function calendar.now()
  local settings = world.settings.calendar
  local minutes = math.floor(settings.first_hour * 60 + world.time() * 60 / settings.hour_seconds)
  local hours = minutes // 60
  return hours // 24 + 1, hours % 24, minutes % 60
end

return calendar
