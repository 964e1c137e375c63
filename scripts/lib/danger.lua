-- What anyone does who hears a bomb.
local vec = require("greenroom.vec")

---@class Ticking: Point
---@field explodes_at number In simulated seconds.

---In radians from straight away, best first.
local SWERVES = { 0, 0.4, -0.4, 0.8, -0.8, 1.2, -1.2, 1.6, -1.6 }

---@class village.danger
local danger = {}

---@param bomb greenroom.Vector
---@return greenroom.Vector? refuge A point out of earshot, if there is a clear way to one.
local function find_refuge(bomb)
  local x, y = body.position()
  if not (x and y) then return nil end

  local away = (vec(x, y) - bomb):angle()
  for _, swerve in ipairs(SWERVES) do
    local refuge = bomb + vec.polar(away + swerve, world.settings.bomb.safe_distance)
    if world.line_of_sight(x, y, refuge.x, refuge.y) then return refuge end
  end
end

---Runs from a bomb, and waits for the smoke to clear.
---@param bomb Ticking
function danger.flee(bomb)
  local settings = world.settings.bomb
  local refuge = find_refuge(vec.from(bomb))
  if refuge then body.move_to(refuge.x, refuge.y, settings.fleeing_speed) end
  task.wait(bomb.explodes_at + settings.smoke_seconds - world.time())
end

---Does something, unless a bomb is heard first. Then it drops that, and flees.
---@param activity fun()
function danger.beware(activity)
  local winner, bomb = task.race(activity, function() return events.wait("ticking") end)
  if winner == 2 then danger.flee(bomb) end
end

return danger
