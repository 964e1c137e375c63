-- Does as he is told with `walk` and `hit`. Left without orders, he strolls about, defends himself and gathers loot.
local danger = require("danger")
local dice = require("dice")
local map = require("map")

---@class Player
---@field haunts MapObject[] The places that he visits, in turn.
---@field visits integer
---@field lingers_until number In simulated seconds.
---@field obeys_until number In simulated seconds.
---@field wounds number
---@field loot integer
local Player = {}

function Player:init()
  self.haunts = { map.place("meadow"), map.place("square"), map.place("pond") }
  self.visits, self.lingers_until = 0, 0
  self.obeys_until = 0
  self.wounds, self.loot = 0, 0
  events.subscribe("hurt")
end

function Player:run()
  while true do
    while not self:is_free() do task.wait(1) end
    danger.beware(function() self:stroll() end)
  end
end

---@return boolean
function Player:is_free()
  return world.time() >= self.obeys_until
end

---One errand, or a moment's rest.
function Player:stroll()
  local settings = world.settings.player
  local x, y = body.position()
  local pickup = x and y and world.nearby(x, y, settings.sight, "pickup")[1]
  if pickup then
    local pickup_x, pickup_y = world.position(pickup)
    body.move_to(assert(pickup_x), assert(pickup_y))
  elseif world.time() >= self.lingers_until then
    map.go_to(self.haunts[self.visits % #self.haunts + 1])
    self.visits = self.visits + 1
    self.lingers_until = world.time() + dice.about(settings.linger_seconds)
  else
    task.wait(0.5)
  end
end

---@param target ActorId
---@return true? struck
---@return ("out_of_reach"|"unhurt")? refusal
function Player:strike(target)
  local settings = world.settings.player
  local x, y = body.position()
  local target_x, target_y = world.position(target)
  if not (target_x and target_y) or (target_x - x) ^ 2 + (target_y - y) ^ 2 > settings.reach ^ 2 then
    return nil, "out_of_reach"
  end

  body.cue("swing", { seconds = 0.3 })
  local health, failure = actor.call(target, "hurt", { damage = settings.damage })
  if failure == "no_handler" then return nil, "unhurt" end
  if health == 0 then body.say("Firewood!") end
  return true
end

---Leaves his own pursuits for a while.
function Player:obey()
  self.obeys_until = world.time() + world.settings.player.patience_seconds
end

---@param goal Point
---@return true? arrived
---@return ("unreachable"|"interrupted")? reason
function Player:on_walk(goal)
  local _, arrived, reason = task.race(function() return body.move_to(goal.x, goal.y) end, function()
    -- However long the walk, he does not lose patience on the way.
    while true do
      self:obey()
      task.wait()
    end
  end)
  return arrived, reason
end

---@param order { target: string } An actor's name.
---@return true? struck
---@return ("no_target"|"out_of_reach"|"unhurt")? refusal
function Player:on_hit(order)
  self:obey()
  local target = actor.find(order.target)
  if not target or target == actor.id() then return nil, "no_target" end
  return self:strike(target)
end

---@param wound { damage: number }
---@param attacker? ActorId
function Player:on_hurt(wound, attacker)
  self.wounds = self.wounds + wound.damage
  body.say("Ouch!")
  if attacker and attacker == actor.find("crate") and self:is_free() then self:strike(attacker) end
end

function Player:on_loot()
  self.loot = self.loot + 1
  metrics.count("loot")
end

function Player:on_status()
  local x, y = body.position()
  return { x = x, y = y, wounds = self.wounds, loot = self.loot }
end

return Player
