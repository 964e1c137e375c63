local Busy = {}

local function check(ok, ...)
  if not ok then error(..., 0) end
  return ...
end

function Busy:init() self.gold = 99 end

function Busy.on_note() end

function Busy:on_work()
  local _ <close> = setmetatable({}, { __close = function() self.closed = { true } end })
  local sum, names = 0, {}
  for n in coroutine.wrap(function() for i = 1, 50 do coroutine.yield({ i, tostring(i) }) end end) do
    sum = sum + n[1]
  end
  for word in ("rope bread ale"):gmatch("%a+") do names[#names + 1] = word:upper() end
  table.sort(names, function(a, b) return #{ a } == 1 and a < b end)
  local _, long = task.race(function() task.wait(9) end, function()
    task.wait()
    return (("x"):rep(3000):gsub("x", function(x) return x .. "y" end))
  end)
  task.atomic(function() actor.send(actor.id(), "note", { long = long, names = names }) end)
  local answer = check(task.join(task.spawn(function()
    require("module")
    return assert(load("local a, b = ... return a * b"))(6, 7)
  end)))
  print(("%d gold, %d, %s, %d"):format(self.gold, sum, table.concat(names, ";"), answer))
end

return Busy
