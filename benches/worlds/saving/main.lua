-- Takes the place of the village's director, and fills the village with copies of its villagers.
local Main = {}

function Main.run()
  local villagers = require("map").objects("villager")
  for n = 1, world.settings.actors - actor.count() do
    local model = villagers[n % #villagers + 1]
    actor.spawn("villager", model.properties, { x = model.x, y = model.y })
    if n % (world.settings.actors // 200) == 0 then task.wait() end
  end
end

return Main
