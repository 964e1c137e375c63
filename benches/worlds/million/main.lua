-- Sleepers arrive a few thousand at a time, so that most hibernate before the last has come. Walkers follow.
local Main = {}

function Main.run()
  local settings = world.settings
  for number = 1, settings.actors - settings.walkers - 1 do
    actor.spawn("sleeper", number)
    if number % 2000 == 0 then task.wait(0.5) end
  end
  task.wait(20)
  for number = 1, settings.walkers do
    actor.spawn("walker", nil, { x = 700 * math.random(), y = 700 * math.random() })
    if number % 2000 == 0 then task.wait() end
  end
  task.wait(10)
  world.stop()
end

return Main
