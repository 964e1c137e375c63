-- What anyone does who hears a bomb.

---@class Ticking: Point
---@field explodes_at number In simulated seconds.

---In radians from straight away, best first.
local SWERVES = { 0, 0.4, -0.4, 0.8, -0.8, 1.2, -1.2, 1.6, -1.6 }

---@class village.danger
local danger = {}

---Runs the caller out of earshot, if there is a clear way.
---@param bomb Ticking
local function flee(bomb)
  local settings = world.settings.bomb
  local x, y = body.position()
  if not (x and y) then return end

  local away = math.atan(y - bomb.y, x - bomb.x)
  for _, swerve in ipairs(SWERVES) do
    local to_x = bomb.x + math.cos(away + swerve) * settings.safe_distance
    local to_y = bomb.y + math.sin(away + swerve) * settings.safe_distance
    if world.line_of_sight(x, y, to_x, to_y) then
      body.move_to(to_x, to_y, settings.fleeing_speed)
      return
    end
  end
end

---Does something, unless a bomb is heard first. Then it drops that, flees, and waits for the smoke to clear.
---@param activity fun()
function danger.beware(activity)
  local winner, bomb = task.race(activity, function() return events.wait("ticking") end)
  if winner == 1 then return end

  flee(bomb)
  task.wait(bomb.explodes_at + world.settings.bomb.smoke_seconds - world.time())
end

return danger
