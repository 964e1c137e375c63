local game = require("greenroom.game")

local Smith = {}

function Smith:init()
  self.coins, self.made = 0, {}
end

---@param name string
function Smith:on_greet(name)
  print(("Good morning, %s."):format(name))
end

---@param order { item: string, coins: integer }
---@return string item
---@return integer change
function Smith:on_forge(order)
  local price, seconds = game.recipe(order.item)
  game.play({ name = "hammer", volume = 0.5 })
  task.wait(seconds)
  game.play({ name = "hiss" })

  self.coins = self.coins + price
  table.insert(self.made, order.item)
  world.set("made", self.made)
  return order.item, order.coins - price
end

return Smith
