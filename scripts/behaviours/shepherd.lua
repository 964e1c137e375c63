-- Stays with the flock day and night. A growl carries only so far, but his alarm reaches the whole village.

---@class Shepherd
local Shepherd = {}

function Shepherd:init()
  events.subscribe("growl")
end

---@param growl Point
function Shepherd:on_growl(growl)
  body.say("Wolf! Wolf in the pasture!")
  events.queue("alarm", { x = growl.x, y = growl.y, cause = "a wolf" })
  metrics.count("alarms")
end

return Shepherd
