-- Grazes, and bolts when the wolf growls.
local dice = require("dice")
local map = require("map")

---@class Sheep
---@field pasture MapObject
local Sheep = { body = { speed = 0.8 } }

function Sheep:init()
  self.pasture = map.place("pasture")
  events.subscribe("growl")
end

function Sheep:run()
  while true do
    task.wait(dice.about(10))
    map.go_to(self.pasture)
  end
end

function Sheep:on_growl()
  map.go_to(self.pasture, 5)
end

return Sheep
