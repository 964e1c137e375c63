-- Counts payments, and fills open ground with strollers.
local Main = {}

function Main:init() self.paid = 0 end

function Main.run()
  local count = world.settings.actors
  local side = math.ceil(math.sqrt(count))
  for n = 1, count do
    actor.spawn("stroller", nil, { x = n % side * 4, y = n // side * 4 })
    if n % (count // 200) == 0 then task.wait() end
  end
end

function Main:on_pay()
  self.paid = self.paid + 1
  return self.paid
end

return Main
