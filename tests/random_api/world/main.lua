local Main = {}

function Main:run()
  if world.settings.list then return require("listing")(world.settings.list) end
  while true do
    if actor.count() < 6 then
      pcall(actor.spawn, math.random(2) == 1 and "caller" or "ball", nil, { x = math.random(3), y = math.random(5) })
    else
      task.wait(0.2)
    end
    if world.tick() > 0 or math.random(8) == 1 then task.wait() end
  end
end

return Main
