-- Both worlds run this. Each workload is called in west, and returns when east has done its part.
local Main = {}

local BATCH = 1000

---Each lane sends its next batch when the last has been read, so that no limit is reached.
function Main:on_messages(load)
  local lanes = {}
  for lane = 1, load.lanes do
    lanes[lane] = task.spawn(function()
      local sink = assert(actor.call("east:main", "hire", nil, 60))
      for _ = 1, load.each // BATCH do
        for number = 1, BATCH do actor.send(sink, "note", { number = number, text = "a coin for the smith" }) end
        assert(actor.call(sink, "count", nil, 60) % BATCH == 0)
      end
      return actor.call(sink, "count", nil, 60)
    end)
  end
  return self:sum(lanes)
end

function Main:on_migrations(load)
  local lanes = {}
  for lane = 1, load.lanes do
    lanes[lane] = task.spawn(function() return actor.call(actor.spawn("npc"), "commute", load.each, 300) end)
  end
  return self:sum(lanes)
end

function Main:on_calls(load)
  local answered = 0
  for _ = 1, load.each do answered = answered + actor.call("east:main", "echo", 1, 60) end
  return answered
end

function Main:sum(lanes)
  local sum = 0
  for _, lane in ipairs(lanes) do sum = sum + select(2, assert(task.join(lane))) end
  return sum
end

function Main:on_hire()
  return actor.spawn("npc")
end

function Main:on_echo(payload)
  return payload
end

return Main
