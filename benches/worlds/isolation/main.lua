-- A thousand walkers, and with settings.villains an endless loop, a memory hog and a flooder.
-- It prints "tick" in each measured tick, and then "done" with the counts that show who was at work.
local WALKERS, SIDE = 1000, 100
local Main = {}

function Main:init()
  self.villains, self.counts = {}, { walk = 0, looper = 0, hog = 0, flooder = 0 }
  for i = 1, WALKERS do
    local at = { x = math.random() * SIDE, y = math.random() * SIDE, name = i == 1 and "victim" or nil }
    actor.spawn("walker", nil, at)
  end
end

function Main:hire(kind)
  local id = actor.spawn(kind)
  actor.watch(id)
  self.villains[id] = kind
end

-- A villain that is ended is replaced at once, so that no restart's pause or quarantine gives the world a rest.
function Main:on_down(news)
  local kind = self.villains[news.id]
  self.villains[news.id] = nil
  self.counts[kind] = self.counts[kind] + 1
  self:hire(kind)
end

function Main:on_walked() self.counts.walk = self.counts.walk + 1 end

function Main:run()
  task.wait(1)
  for _, kind in ipairs(world.settings.villains and { "looper", "hog", "flooder" } or {}) do self:hire(kind) end
  for _ = 0, world.settings.ticks do
    print("tick")
    task.wait()
  end
  print("done", self.counts.walk, self.counts.looper, self.counts.hog, self.counts.flooder)
  world.stop()
end

return Main
