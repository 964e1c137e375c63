-- Comes out of the forest after the sheep, and bites back until the guards have beaten it off.
local dice = require("dice")
local map = require("map")

---@class Wolf
---@field den MapObject
---@field pasture MapObject
---@field next_raid number When it next sets out, in simulated seconds.
---@field courage integer The blows that it will still stand.
local Wolf = { body = { speed = 4 } }

function Wolf:init()
  self.den = map.place("den")
  self.pasture = map.place("pasture")
  self.next_raid = world.settings.wolf.first_raid_seconds
  self.courage = 0
end

function Wolf:run()
  while true do
    map.go_to(self.den)
    task.wait(self.next_raid - world.time())
    self:raid()
    self.next_raid = world.time() + dice.about(world.settings.wolf.rest_seconds)
  end
end

function Wolf:raid()
  local settings = world.settings.wolf
  map.go_to(self.pasture)
  self.courage = settings.courage

  local x, y = body.position()
  body.say("Grrr.")
  events.queue("growl", { x = x, y = y }, { radius = settings.earshot })

  local deadline = world.time() + settings.patience_seconds
  while self.courage > 0 and world.time() < deadline do
    task.wait(0.5)
  end
end

---A guard's blow.
---@return integer damage What its bite does in return.
function Wolf:on_strike()
  if self.courage == 0 then return 0 end

  self.courage = self.courage - 1
  if self.courage == 0 then body.say("Yelp!") end
  return math.random(0, world.settings.wolf.bite)
end

return Wolf
