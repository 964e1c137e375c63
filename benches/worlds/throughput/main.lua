-- Runs the workload named by settings.workload. It prints "start" once set-up is over and
-- "done COUNT CHECKSUM" at the end; the time between the two lines is the measurement.
local size = require("size")

local Main = {}
local workloads = {}

local function spawn_all(kind, count, args_for)
  local ids = {}
  for i = 1, count do ids[i] = actor.spawn(kind, args_for(i)) end
  return ids
end

local function index(i) return i end

local function link_in_a_ring(ids)
  for i, id in ipairs(ids) do actor.send(id, "link", ids[i % #ids + 1]) end
end

local function start()
  task.wait(0.1)
  print("start")
  task.wait()
end

function Main:init() self.results, self.checksum = 0, 0 end

function Main:on_result(sum) self.results, self.checksum = self.results + 1, self.checksum + sum end

function Main:await(results)
  while self.results < results do task.wait() end
end

function workloads.ring(main)
  local nodes = spawn_all("node", size.ring_actors, index)
  link_in_a_ring(nodes)
  start()
  for i = 1, #nodes do
    actor.send(nodes[i % #nodes + 1], "token", { hops = size.ring_hops - 1, from = i, tag = "token" })
  end
  main:await(#nodes)
  return #nodes * size.ring_hops
end

function workloads.rpc(main)
  local clients = spawn_all("client", size.rpc_clients, index)
  start()
  for _, id in ipairs(clients) do actor.send(id, "go") end
  main:await(#clients)
  return #clients * size.rpc_calls
end

function workloads.fanout(main)
  spawn_all("subscriber", size.fanout_subscribers, index)
  start()
  for n = 1, size.fanout_events do events.queue("alarm", { n = n, kind = "alarm", x = 1.5, y = 2.5 }) end
  main:await(size.fanout_subscribers)
  return size.fanout_subscribers * size.fanout_events
end

function workloads.crowd(main)
  local npcs = spawn_all("npc", size.crowd_npcs, index)
  link_in_a_ring(npcs)
  start()
  for _, id in ipairs(npcs) do actor.send(id, "go") end
  main:await(#npcs)
  return #npcs * size.crowd_ticks
end

function workloads.idle(main)
  start()
  local sleepers = spawn_all("sleeper", world.settings.actors, index)
  for _, id in ipairs(sleepers) do actor.send(id, "report") end
  main:await(#sleepers)
  return #sleepers
end

function workloads.town()
  local map, walkers = world.map(), 0
  while walkers < world.settings.actors do
    local x, y = math.random(map.width) - 0.5, math.random(map.height) - 0.5
    if not world.blocked(x, y) then
      actor.spawn("townsman", nil, { x = x, y = y })
      walkers = walkers + 1
    end
  end
  start()
  task.wait(size.town_seconds)
  return size.town_seconds
end

function Main:run()
  local count = workloads[world.settings.workload](self)
  print("done", count, self.checksum)
  world.stop()
end

return Main
