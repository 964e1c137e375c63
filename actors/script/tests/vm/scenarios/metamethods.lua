-- Waits inside metamethods, with temporaries alive around them and stale values above them.
local function nap(result)
  return function()
    task.wait()
    return result
  end
end

local slow = setmetatable({}, {
  __index = function(_, key) task.wait() return key == "method" and nap(8) or 7 end,
  __newindex = nap(), __add = nap(1), __mul = nap(2), __shl = nap(3), __unm = nap(4), __bnot = nap(5), __len = nap(6),
  __concat = nap("joined"), __eq = nap(true), __lt = nap(true), __le = nap(false), __call = nap("called"),
  __pairs = function() task.wait() return next, { "only" } end,
})

-- Leaves garbage in the registers, which a collection may or may not have cleared.
local function litter(...)
  for _ = 1, 8 do local _ = { {}, {}, {}, ... } end
end

local function run()
  local x, y, fields = 0, 0, {}
  litter({}, {}, {}, {}, {}, {}, {}, {})
  x = x + slow.field
  litter({}, {}, {}, {}, {}, {}, {}, {})
  x, y = tostring(x) .. y, slow[1]
  assert(x == "70" and y == 7)
  litter({}, {}, {}, {}, {}, {}, {}, {})
  fields[tostring(1)], slow.key, y = { "kept" }, tostring(2), slow[fields]
  assert(fields["1"][1] == "kept" and y == 7)
  local list = { "a" .. 1, slow + 1, 2 * slow, slow << 1, -slow, ~slow, #slow, "b" .. 2, slow:method(), slow() }
  assert(table.concat(list, " ") == "a1 1 2 3 4 5 6 b2 8 called")
  litter({}, {}, {}, {}, {}, {}, {}, {})
  local first, less = "c" .. 3, slow < slow
  assert(first == "c3" and less)
  litter({}, {}, {}, {}, {}, {}, {}, {})
  if slow <= slow or slow == setmetatable({}, getmetatable(slow)) and slow > 1 then y = slow * slow end
  assert(y == 2)
  assert("a" .. 1 .. slow .. "z" == "a1joined")
  assert(math.max(#first, slow.field and slow + slow or 0, #first * (slow.other + #first)) == 18)
  for n = #first, slow.limit, slow + 3 + 2 do y = y + n end
  for _, value in pairs(slow) do print(value, y) end
  print("done")
end

return { run = run }
