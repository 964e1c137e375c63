-- Has what a reload must deal with: data, a timer and a subscription to keep, and a `run` to start again.
local Trader = { version = 1 }

function Trader:init()
  self.coins, self.stock = 10, { apples = 3, bread = 2, fish = 0 }
  events.subscribe("market")
  task.every(5 + math.random(), function() self:restock() end)
end

function Trader:reloaded() metrics.count("reloaded") end

function Trader:restock() self.stock.apples = self.stock.apples + 1 end

function Trader:on_market(price) self.coins = self.coins + price end

function Trader:run()
  task.every(10, function() self.coins = self.coins - 1 end)
  while true do
    task.wait(1 + 4 * math.random())
    self.stock.fish = math.random(0, 3)
  end
end

return Trader
