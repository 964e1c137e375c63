-- Grazes, and bolts when it is bitten.
local dice = require("dice")
local map = require("map")

---@class Sheep
local Sheep = { body = { speed = 0.8, radius = 0.4, avoid = true } }

function Sheep:run()
  while true do
    task.wait(dice.about(10))
    map.go_to("pasture")
  end
end

---@param attacker? ActorId
function Sheep:on_hurt(_, attacker)
  if attacker then task.spawn(body.flee, attacker, { distance = 4, speed = 5 }) end
end

return Sheep
