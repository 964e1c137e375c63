-- Keeps a daily round: work, the shop, an evening on the square, and bed.
local calendar = require("calendar")
local danger = require("danger")
local dice = require("dice")
local map = require("map")

local REMARKS = {
  working = { "No rest until the basket is full.", "My back is older than I am.", "Fine weather for work." },
  chatting = { "Have you heard the news?", "The well tastes of frogs again.", "What a long day that was." },
  sleeping = { "Good night, all.", "Who has had my blanket?" },
  hiding = { "Bar the door!", "That was no dog." },
}
local SUPPERS = { "apples", "bread", "cheese", "fish" }
local TOPICS = { "wolf", "guards", "weather" }

---@class Villager
---@field basket? string What today's work has yielded, until it is sold.
local Villager = { body = { radius = 0.25, avoid = world.settings.villager.avoid } }

---@param args { home: string, work: string } The properties of the villager's object on the map.
function Villager:init(args)
  self.places = { home = map.place(args.home), work = map.place(args.work) }
  self.coins = world.settings.villager.coins
end

function Villager:run()
  while true do
    danger.beware(function()
      task.race(function() self:keep_round() end, function() events.wait("growl") end)
      map.go_to(self.places.home, world.settings.villager.running_speed)
      self:settle("hiding")
    end)
  end
end

---Each errand follows from the hour and from `self`, so the round picks up again after a fright or a reload.
function Villager:keep_round()
  while true do
    local settings, _, hour = world.settings.villager, calendar.now()
    if hour < settings.work_hour or hour >= settings.bed_hour then
      map.go_to(self.places.home)
      self:settle("sleeping")
      repeat hour = events.wait("hour").hour until hour >= settings.work_hour and hour < settings.bed_hour
    elseif hour < settings.market_hour then
      if map.go_to(self.places.work) then self.basket = self.places.work.properties.yields end
      self:settle("working")
    elseif self.basket then
      self:shop()
    elseif dice.chance(settings.curiosity) and actor.alive("wizard") and map.go_to("tower") then
      local topic = dice.pick(TOPICS)
      body.say(("Wizard, what of the %s?"):format(topic))
      task.wait(1)
      actor.call("wizard", "talk", { topic = topic })
    else
      map.go_to("square")
      self:settle("chatting")
    end
  end
end

---Stays put for a while, perhaps with a remark.
function Villager:settle(doing)
  self.doing = doing
  if dice.chance(world.settings.villager.chattiness) then body.say(dice.pick(REMARKS[doing])) end
  task.wait(dice.about(8))
end

---Waits on the square for a place at the counter. However this ends, `<close>` gives the place to the next in line.
function Villager:shop()
  local shop = map.place("shop")
  map.go_to("square")
  resource.define("counter", math.floor(shop.width))
  local place <close> = resource.acquire("counter", { timeout = world.settings.villager.patience_seconds })
  if not (place and body.move_to(shop.x + place.number - 0.5, shop.y + 0.5)) then return end

  -- Atomic, or a growl could cancel this task between the shopkeeper's sums and ours, and coins would go astray.
  task.atomic(function()
    self.coins, self.basket = self.coins + (actor.call("shopkeeper", "sell", { item = self.basket }) or 0), nil
    local receipt = actor.call("shopkeeper", "buy", { item = dice.pick(SUPPERS), coins = self.coins })
    if receipt then self.coins = self.coins - receipt.price end
  end)
end

function Villager:on_census() return { coins = self.coins, doing = self.doing } end

return Villager
