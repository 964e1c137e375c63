-- Every traveller asks for its path in the same tick. The benchmark writes lib/journeys.lua.
local Main = {}

function Main:init()
  self.waiting, self.found = 0, 0
  for _, journey in ipairs(require("journeys")) do
    actor.spawn("traveller", journey, { x = journey[1] + 0.5, y = journey[2] + 0.5 })
    self.waiting = self.waiting + 1
  end
end

function Main:on_served(was_found)
  self.waiting, self.found = self.waiting - 1, self.found + (was_found and 1 or 0)
end

function Main:tick()
  if self.waiting == 0 then
    print("done", self.found)
    world.stop()
  elseif world.tick() >= world.settings.start - 1 then
    print(world.tick())
  end
end

return Main
