-- Walkers on open ground, a tenth of a body to a tile, and an actor for each player among them.
local Main = {}

function Main.init()
  local side = math.sqrt(10 * world.settings.walkers)
  for n = 1, world.settings.walkers + world.settings.players do
    local name = n <= world.settings.players and "player" .. n or nil
    actor.spawn("walker", side, { name = name, x = side * math.random(), y = side * math.random() })
  end
end

return Main
