-- A crate with a grudge. It is a dynamic body, so it gets about by pushing itself, and whoever walks into it shoves it.
local dice = require("dice")
local map = require("map")

local STEERING_SECONDS = 0.2

---@class Crate
---@field meadow MapObject
---@field health number
---@field afraid_until number In simulated seconds.
---@field has_strayed boolean Whether it is outside its territory, which is a zone on the map.
---@field thaw? Task The timer that runs while it is frozen.
local Crate = { body = { dynamic = true, width = 0.8, height = 0.8, mass = 2, damping = 2, restitution = 0.5 } }

function Crate:init()
  self.meadow = map.place("meadow")
  self.health = world.settings.crate.health
  self.afraid_until = 0
  self.has_strayed = false
  events.subscribe("hurt")
  events.subscribe("zone_entered")
  events.subscribe("zone_left")
  body.say("Creak.")
end

function Crate:run()
  while true do
    if self.has_strayed and not self.thaw then
      body.stop()
      map.go_to(self.meadow)
    else
      self:steer()
    end
    task.wait(STEERING_SECONDS)
  end
end

---@return boolean
function Crate:is_afraid()
  return world.time() < self.afraid_until
end

---The direction in which it sees the player, as a vector of length 1. It is zero if he is out of sight.
---@return number x
---@return number y
function Crate:bearing()
  local x, y = body.position()
  local player_x, player_y = world.position("player")
  if not (x and y and player_x and player_y) then return 0, 0 end

  local distance = math.sqrt((player_x - x) ^ 2 + (player_y - y) ^ 2)
  if distance == 0 or distance > world.settings.crate.sight then return 0, 0 end
  if not world.line_of_sight(x, y, player_x, player_y) then return 0, 0 end
  return (player_x - x) / distance, (player_y - y) / distance
end

function Crate:steer()
  local x, y = self:bearing()
  local force = world.settings.crate.force * (self:is_afraid() and -1 or 1)
  body.force(x * force, y * force)
end

---@param crossing Crossing
function Crate:on_zone_entered(crossing)
  if crossing.actor == actor.id() and crossing.zone == "crate_territory" then self.has_strayed = false end
end

---@param crossing Crossing
function Crate:on_zone_left(crossing)
  if crossing.actor == actor.id() and crossing.zone == "crate_territory" then self.has_strayed = true end
end

---@param contact Contact
function Crate:on_collision(contact)
  local player = actor.find("player")
  if not player or contact.other ~= player or self.thaw or self:is_afraid() then return end

  local settings = world.settings.crate
  body.cue("bite", { seconds = 0.3 })
  actor.send(player, "hurt", { damage = settings.bite })
  -- A contact is reported only when it begins, so back off for the next bite.
  local x, y = self:bearing()
  body.impulse(-x * settings.recoil, -y * settings.recoil)
end

---@param wound { damage: number }
---@return number health What is left of it.
function Crate:on_hurt(wound)
  if self.health == 0 then return 0 end

  self.health = math.max(0, self.health - wound.damage)
  self.afraid_until = world.time() + world.settings.crate.fear_seconds
  if self.health == 0 then self:burst() end
  return self.health
end

---@param frost { seconds: number }
function Crate:on_freeze(frost)
  body.cue("frost", { seconds = frost.seconds })
  body.stop()
  body.freeze(true)
  if self.thaw then task.cancel(self.thaw) end
  self.thaw = task.delay(frost.seconds, function()
    self.thaw = nil
    body.freeze(false)
  end)
end

function Crate:burst()
  local settings = world.settings.crate
  local x, y = body.position()
  for index = 1, settings.pickups do
    local angle, speed = 2 * math.pi * index / settings.pickups, dice.about(settings.burst_speed)
    actor.spawn("pickup", { x = math.cos(angle) * speed, y = math.sin(angle) * speed }, { x = x, y = y })
  end
  metrics.count("crates_burst")
  -- Unlike `actor.stop()`, this returns, so whoever struck the blow still gets an answer.
  actor.stop(actor.id())
end

return Crate
