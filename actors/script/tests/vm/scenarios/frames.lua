-- Waits under every kind of call frame.
local function spread(...)
  task.wait()
  return select("#", ...), ...
end

local function descend(depth)
  if depth == 0 then return task.wait() end
  return (descend(depth - 1)) or depth
end

local function closer(log, name)
  return setmetatable({}, { __close = function(_, problem)
    task.wait()
    log[#log + 1] = name .. ":" .. tostring(problem)
  end })
end

local function closes_on_return(log)
  local first = 1
  local _ <close> = closer(log, "return")
  return first, 2, 3
end

local function run()
  print(pcall(function() task.wait() error("late", 0) end))
  print(xpcall(function(n) task.wait() error(n + 1) end, function(n) return n * 2 end, 20))
  assert(select(4, spread(nil, nil, "third")) == "third" and descend(30) == 1)
  for key, value in pairs({ a = 1, b = 2, [3] = 3, [true] = 4, [2.5] = 5 }) do
    task.wait()
    print(key, value)
  end
  for word in ("one two three"):gmatch("%a+") do
    task.wait()
    print(word)
  end
  for place, code in utf8.codes("añb") do
    task.wait()
    print(place, code)
  end
  for n in function(_, last) task.wait() return last < 2 and last + 1 or nil end, nil, 0 do print(n) end
  for step = 1.5, 0, -0.75 do print(step, spread(step)) end

  local log = {}
  do local _ <close> = closer(log, "block") end
  assert(select(3, closes_on_return(log)) == 3)
  pcall(function()
    local _ <close> = closer(log, "error")
    error("oops", 0)
  end)
  assert(table.concat(log, " ") == "block:nil return:nil error:oops")

  local outer = coroutine.wrap(function(first)
    local inner = coroutine.create(function() for n = 1, 2 do task.wait() coroutine.yield(n) end end)
    while coroutine.status(inner) ~= "dead" do first = first + (select(2, coroutine.resume(inner)) or 0) end
    coroutine.yield(first)
  end)
  assert(outer(10) == 13)
  local compiled = load("local n = ... return function() task.wait() n = n + 1 return n end")(5)
  assert(compiled() + compiled() == 13)
  require("module").nap()
  local total = 0
  repeat total = total + #(total .. "") until total > 300
  print(total, require("module").uses, math.random(1000))
  print("done")
end

return { run = run }
