-- The world runs 5 ticks as its first edition, and 5 more as this one. Then it is saved.
local Main = { version = "second edition" }

local function hire(pose, name)
  actor.spawn("model", { pose = pose, name = name }, { name = name, x = 0.5, y = 0.5 })
end

function Main:init()
  self.coins = 0
  events.subscribe("knock", function() end)
  for index, pose in ipairs(require("poses")) do
    if pose[1] == "task.wait" then hire(index, "earlier code") end
  end
end

function Main:reloaded(from_version)
  if from_version == self.version then return end
  for index, pose in ipairs(require("poses")) do hire(index, pose[1]) end
  world.add_zone({ name = "goal", x = 2, y = 2, width = 1, height = 1, mode = "once" })
  actor.spawn("ball", nil, { x = 0.5, y = 2.5 })
  task.delay(0.1, events.queue, "bell", "dong")
  task.delay(0.7, function() print(self:on_results()) end)
end

function Main:on_echo(text)
  return text, #text
end

function Main:on_pay(coins)
  self.coins = self.coins + coins
  return self.coins
end

function Main:on_results()
  local lines = { "earlier code: " .. tostring(world.get("earlier code")) }
  for _, pose in ipairs(require("poses")) do lines[#lines + 1] = pose[1] .. ": " .. tostring(world.get(pose[1])) end
  return table.concat(lines, "\n")
end

return Main
