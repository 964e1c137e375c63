-- Walks round his beat, and drops it to answer an alarm.
local danger = require("danger")
local map = require("map")

---@class Alarm: Point
---@field cause? string

---@class Guard
---@field beat MapObject
---@field health number
local Guard = { body = { speed = 2 } }

---@param args { beat: string } The properties of his object on the map.
function Guard:init(args)
  self.beat = map.place(args.beat)
  self.health = world.settings.guard.health
  events.subscribe("hurt")
end

function Guard:run()
  while true do
    danger.beware(function() self:keep_watch() end)
  end
end

function Guard:keep_watch()
  -- A patrol never ends, so the alarm always wins the race, and the patrol is cancelled in mid-stride.
  local _, alarm = task.race(function() self:patrol() end, function() return events.wait("alarm") end)
  self:answer(alarm)
end

function Guard:patrol()
  local beat = self.beat
  local left, right = beat.x + 0.5, beat.x + beat.width - 0.5
  local top, bottom = beat.y + 0.5, beat.y + beat.height - 0.5
  while true do
    body.move_to(left, top)
    body.move_to(right, top)
    body.move_to(right, bottom)
    body.move_to(left, bottom)
    body.say(("All's well at the %s."):format((beat.name:gsub("_", " "))))
    self.health = world.settings.guard.health
    task.wait(3)
  end
end

---@param alarm Alarm
function Guard:answer(alarm)
  local settings = world.settings.guard
  if not body.move_to(alarm.x, alarm.y, settings.running_speed) then return end

  body.say(("Stand back! Who saw %s?"):format(alarm.cause or "trouble"))
  repeat
    task.wait(1)
    local wolf = world.nearby(alarm.x, alarm.y, settings.reach, "wolf")[1]
    if wolf then self:on_hurt({ damage = actor.call(wolf, "strike") or 0 }) end
  until not wolf
end

---@param wound { damage: number }
function Guard:on_hurt(wound)
  self.health = self.health - wound.damage
  if self.health <= 0 then actor.stop() end
end

return Guard
