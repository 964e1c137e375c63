local Main = {}

function Main:init()
  self.traders = {}
  for index = 1, world.settings.traders do
    self.traders[index] = actor.spawn("trader", nil, { x = index, y = 0 })
  end
end

function Main:on_introduce()
  return self.traders[math.random(#self.traders)]
end

return Main
