-- Carries goods between the harbour and the village, which are two worlds with these same scripts and their own maps.
-- It is one loop: `actor.migrate` returns in the other world, where "shop" and "shopkeeper" are that town's.
local map = require("map")

---@class Town
---@field ware string What he buys there.
---@field road Point Where he comes and goes.
---@field next string The world that the road leads to.

---@class Pedlar
---@field coins integer
---@field pack? string What he carries.
---@field journeys integer
local Pedlar = {}

function Pedlar:init()
  self.coins, self.journeys = world.settings.pedlar.coins, 0
end

function Pedlar:run()
  while true do
    ---@type Town?
    local town = world.settings.pedlar.towns[world.name]
    if not town then return end

    self:trade(town.ware)
    task.wait(world.settings.pedlar.stay_seconds)
    self:travel(town)
  end
end

---@param ware string
function Pedlar:trade(ware)
  if self.pack == ware or not map.go_to("shop", world.settings.pedlar.speed) then return end

  if self.pack then
    body.say(("Fine %s, from down the road!"):format(self.pack))
    self.coins = self.coins + (actor.call("shopkeeper", "sell", { item = self.pack }) or 0)
  end
  ---@type Receipt?
  local receipt = actor.call("shopkeeper", "buy", { item = ware, coins = self.coins })
  self.pack = receipt and receipt.item
  if receipt then self.coins = self.coins - receipt.price end
end

---With no cluster, or while the other world is down, he stays and tries again later.
---@param town Town
function Pedlar:travel(town)
  body.move_to(town.road.x, town.road.y, world.settings.pedlar.speed)
  local arrived, why = actor.migrate(town.next, world.settings.pedlar.towns[town.next].road)
  if arrived then
    self.journeys = self.journeys + 1
    body.say(("Good day, %s! That was journey %d."):format(world.name, self.journeys))
  else
    body.say(("The road to the %s is shut (%s)."):format(town.next, why))
    map.go_to("square", world.settings.pedlar.speed)
  end
end

return Pedlar
