-- Each thing that a task can be waiting for.
local Tasks = {}

function Tasks:init() self.ticks = 0 end

function Tasks:tick() self.ticks = self.ticks + 1 end

function Tasks.on_double(_, n)
  task.wait(0.1)
  return n * 2
end

function Tasks:run()
  local timer = task.every(0.6, function() self.firings = (self.firings or 0) + 1 end)
  local later = task.delay(0.2, function(...) return ... end, "a", nil, { "c" })
  print(task.race(function() task.wait(90) end, function() return actor.call(actor.id(), "double", 21) end))
  print(select("#", task.join(later)), events.wait("never", 0.1))
  print(task.atomic(function()
    local before = self.ticks
    task.join(task.spawn(function()
      for _ = 1, 200 do before = before + 0 end
      task.wait(0.2)
    end))
    return self.ticks == before
  end))
  local sleeper = task.spawn(function()
    local _ <close> = setmetatable({}, { __close = function() print("cancelled") end })
    coroutine.wrap(task.wait)(math.huge)
  end)
  task.wait(0.7)
  task.cancel(sleeper)
  task.cancel(timer)
  print(self.firings, task.join(sleeper))
  print("done")
end

return Tasks
