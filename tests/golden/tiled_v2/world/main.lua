-- It was saved while it waited.
local Main = {}

local function describe(name)
  local place, tile = world.objects({ name = name })[1], world.tile(1, 0)
  print(#world.map().layers, tile and tile.id, place.id, place.shape)
end

function Main:run()
  local name = world.settings.place
  task.wait(1)
  describe(name)
  world.load_map("yard.tmx")
  describe(name)
  world.stop()
end

return Main
