-- Walks round his beat, and drops it to answer an alarm, to fight a wolf that he sees, or to run from a bomb.
local class = require("greenroom.class")
local fsm = require("greenroom.fsm")
local danger = require("danger")
local map = require("map")

---@class Guard: Mortal
local Guard = class("Guard", require("mortal"))
Guard.body = { speed = 2, avoid = true, sight = { radius = 6, cone = 120, kinds = { "wolf" } } }

function Guard:patrol()
  local left, top = self.beat.x + 0.5, self.beat.y + 0.5
  local right, low = left + self.beat.width - 1, top + self.beat.height - 1
  while true do
    body.follow_path({ { x = left, y = top }, { x = right, y = top }, { x = right, y = low }, { x = left, y = low } })
    body.say(("All's well at the %s."):format((self.beat.name:gsub("_", " "))))
    self:set_health(world.settings.guard.health)
    task.wait(3)
  end
end

function Guard:answer(_, alarm)
  if body.move_to(alarm.x, alarm.y, { speed = world.settings.guard.running_speed, within = 2 }) then
    body.say(("Stand back! Who saw %s?"):format(alarm.cause or "trouble"))
    task.wait(1)
  end
  return "patrolling"
end

function Guard:fight()
  local chase = { speed = world.settings.guard.running_speed, within = world.settings.guard.reach, lose = 8 }
  body.say("Stand back! Wolves!")
  for _, wolf in ipairs(world.visible({ cone = 360 })) do
    while body.follow(wolf, chase) and actor.call(wolf, "strike") do task.wait(1) end
  end
  return "patrolling"
end

function Guard:flee(_, bomb)
  danger.flee(bomb)
  return "patrolling"
end

local function answer(_, machine, alarm) machine:go("answering", alarm) end
local function fight(_, machine) machine:go("fighting") end
local function flee(_, machine, bomb) machine:go("fleeing", bomb) end

-- Leaving a state cancels its `run`, so an alarm stops a patrol in mid-stride.
local Duty = fsm.define("duty", {
  initial = "patrolling",
  states = {
    patrolling = {
      run = Guard.patrol, subscribe = { "alarm", "ticking" }, on_alarm = answer, on_seen = fight, on_ticking = flee,
    },
    answering = { run = Guard.answer, subscribe = { "ticking" }, on_seen = fight, on_ticking = flee },
    fighting = { run = Guard.fight, subscribe = { "ticking" }, on_ticking = flee },
    fleeing = { run = Guard.flee },
  },
})

---@param args { beat: string } The properties of his object on the map.
function Guard:init(args)
  Guard.super.init(self, world.settings.guard.health)
  self.beat = map.place(args.beat)
  Duty:start(self)
end

return Guard
