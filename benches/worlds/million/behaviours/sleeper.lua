local Sleeper = {}

function Sleeper:init(number) self.number, self.hp, self.bag = number, 100, { bread = 2 } end

function Sleeper:run()
  while true do
    task.wait(3600)
    self.hp = self.hp + 1
  end
end

return Sleeper
