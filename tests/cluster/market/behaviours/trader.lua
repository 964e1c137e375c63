-- Gives coins to traders that were born in any world, and moves between the worlds, while the market is open.
local WORLDS = { "east", "west", "north" }

local Trader = {}

local function any(list)
  return list[math.random(#list)]
end

function Trader:init()
  self.coins, self.partners, self.payments, self.journeys = 100, {}, 0, 0
end

function Trader:run()
  -- These live only on the task's stack.
  local journeys, home = 0, world.name
  while true do
    task.wait(0.5 + 3 * math.random())
    if world.get("is_open") then
      if #self.partners < 3 then
        self.partners[#self.partners + 1] = actor.call(any(WORLDS) .. ":main", "introduce", nil, 2)
      end
      if #self.partners > 0 and self.coins > 0 then
        local coins = math.random(math.min(self.coins, 9))
        self.coins = self.coins - coins
        actor.send(any(self.partners), "pay", coins)
      end
      local goal = any(WORLDS)
      if math.random() < 0.2 and goal ~= home and actor.migrate(goal) then
        journeys, home = journeys + 1, goal
      end
      assert(world.name == home)
      self.journeys = journeys
    end
  end
end

function Trader:on_pay(coins)
  self.coins, self.payments = self.coins + coins, self.payments + 1
end

function Trader:on_undelivered(mail)
  self.coins = self.coins + mail.payload
end

return Trader
