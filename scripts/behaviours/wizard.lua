-- Answers questions from his tower, where he hears of everything.
local calendar = require("calendar")

local TOPICS = { "wolf", "guards", "weather" }
local CHOICES = { "What of the wolf?", "How are the guards?", "Will the weather hold?", "Farewell." }

---@class Wizard
---@field alarms integer
local Wizard = {}

function Wizard:init()
  self.alarms = 0
  events.subscribe("alarm")
end

function Wizard:run()
  while true do
    task.wait(1)
    body.say(("Day %d, and the stars are still where I left them."):format((calendar.now())))
    repeat
      local time = events.wait("hour")
    until time.hour == world.settings.calendar.first_hour
  end
end

function Wizard:on_alarm()
  self.alarms = self.alarms + 1
end

---@param topic? string
---@return string
function Wizard:opinion(topic)
  if topic == "wolf" then
    if self.alarms == 0 then return "It sleeps in the forest, but not for long." end
    return ("It will be back. My tally of alarms stands at %d."):format(self.alarms)
  elseif topic == "guards" then
    local fallen = world.get("last_fallen")
    return fallen and ("I did warn the last %s."):format(fallen) or "None has fallen yet. Give it time."
  elseif topic == "weather" then
    return "Tomorrow will be much like today. I have seen the seed."
  end
  return "Ask me about the wolf, the guards or the weather."
end

---@param question? { topic?: string }
---@return string
function Wizard:on_talk(question)
  local answer = self:opinion(question and question.topic)
  body.say(answer)
  metrics.count("questions")
  return answer
end

---@param turn { choice?: integer } With no choice, the conversation begins.
---@return Page
function Wizard:on_converse(turn)
  if turn.choice == #CHOICES then return { speaker = "Wizard", text = "Mind the step.", choices = {} } end
  return { speaker = "Wizard", text = self:on_talk({ topic = TOPICS[turn.choice] }), choices = CHOICES }
end

return Wizard
