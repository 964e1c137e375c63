-- Keeps one actor of a kind in the world, named after that kind: when it is gone, another comes in a while.

---@class Spawner
---@field kind string
local Spawner = { body = { sensor = true } } -- or it would be in the way of what it spawns

---@param args { kind: string } The properties of its object on the map.
function Spawner:init(args)
  self.kind = args.kind
  task.delay(world.settings[self.kind].first_seconds, self.spawn, self)
end

function Spawner:spawn()
  local x, y = body.position()
  actor.watch(actor.spawn(self.kind, nil, { name = self.kind, x = x, y = y }))
end

function Spawner:on_down()
  task.wait(world.settings[self.kind].return_seconds)
  self:spawn()
end

return Spawner
