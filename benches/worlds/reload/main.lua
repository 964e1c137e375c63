local Main = {}

function Main:init()
  for _ = 1, world.settings.actors do actor.spawn("trader") end
end

function Main:on_count() return actor.count("trader") end

return Main
