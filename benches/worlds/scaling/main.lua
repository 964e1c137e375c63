-- Spawns `actors`, of which every `busy_every`th works in each tick. With `callee` it calls that one of them, and with
-- `ticks` it lets that many pass. Either ends with "done", the work that was done, and the work that was due.
local CALLS = 50000
local settings = world.settings

local Main = {}

---@param ids integer[]
---@return integer done, integer due
local function call_one(ids)
  local done = 0
  for _ = 1, CALLS do done = actor.call(ids[settings.callee], "next", done) end
  return done, CALLS
end

---@param workers integer[]
---@return integer done, integer due
local function let_work(workers)
  local first = world.tick()
  while world.tick() < first + settings.ticks do task.wait() end
  local turns = actor.call(workers[#workers], "turns_since", first)
  return turns * #workers, settings.ticks * #workers
end

function Main.run()
  local ids, workers = {}, {}
  for number = 1, settings.actors do
    local works = (settings.busy_every or 0) > 0 and number % settings.busy_every == 0
    ids[number] = actor.spawn(works and "worker" or "sleeper")
    workers[#workers + 1] = works and ids[number] or nil
  end
  task.wait(0.5)
  metrics.gauge("ready", 1)
  if not settings.callee and not settings.ticks then return end
  print("start")
  task.wait()
  if settings.callee then print("done", call_one(ids)) else print("done", let_work(workers)) end
  world.stop()
end

return Main
