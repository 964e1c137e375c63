-- Sleeps most of the time. Whenever it is roused, it may do something that costs memory or leaves it restless.
local Fidget = { version = 1 }

local function somebody() return math.random(2, world.settings.crowd + 1) end

local function try(deed, ...)
  local done, problem = pcall(deed, ...)
  if not done then print(actor.id(), world.tick(), problem) end
end

local function hoard(self) self.hoard = string.rep("x", math.random(world.settings.hoard)) end

local deeds = {
  function() actor.send(somebody(), "poke") end,
  function() print(actor.id(), world.tick(), actor.call(somebody(), "nap")) end,
  function() actor.spawn("npc") end,
  function() actor.stop(somebody()) end,
  -- Enough hoarders to fill the world.
  hoard,
  hoard,
  hoard,
  function() for _ = 1, 50000 do end end,
  function()
    local victim = somebody()
    actor.send(victim, "ask")
    for _ = 1, 3 do actor.send(victim, "poke") end
  end,
}

function Fidget:init()
  self.roused = 0
  if actor.id() % 3 > 0 then events.subscribe("poke") end
end

function Fidget:run()
  task.wait(world.settings.alarm - world.time() % world.settings.alarm)
  self:on_poke()
end

function Fidget:on_poke()
  self.roused = self.roused + 1
  local deed = deeds[math.random(100)]
  if deed then try(deed, self) end
end

function Fidget.on_ask() actor.call(somebody(), "nap") end

function Fidget:on_nap()
  task.wait(2 * math.random())
  return self.roused, Fidget.version
end

return Fidget
