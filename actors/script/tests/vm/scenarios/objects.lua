-- The shapes that a heap can have, and the orders that scripts can see.
local Objects = {}

local function counter()
  local count = 0
  return function() count = count + 1 end, function() return count end
end

function Objects:run()
  local bump, read = counter()
  self.me, self.holes, self.long = self, { 1, nil, 3, nil, 5, [100] = 0 }, ("long "):rep(20)
  self.by_identity = setmetatable({ [bump] = 1, [print] = 2, [coroutine.running()] = 3, [math] = 4 }, { __mode = "k" })
  local _, dead = nil, coroutine.create(function(up)
    self.peek = function() return up end
    local _ <close> = setmetatable({}, { __close = function() print("closed at last") end })
    return table.concat({ ("x"):rep(2000), {} })
  end)
  coroutine.resume(dead, "from a dead thread")
  coroutine.wrap(function(up)
    self.peek_again = function() return up end
    coroutine.yield()
  end)("from a lost thread")
  string.shout = string.upper
  local json = require("greenroom.json")
  self.json = { json.null, json.array() }
  for round = 1, 6 do
    task.wait()
    bump()
    self.by_identity[{}], self.by_identity[self.long .. round] = round, round
    self.holes[round * 2 - 1] = nil
    local order = {}
    for key, value in pairs(self.by_identity) do
      order[#order + 1] = ("%p=%d"):format(key, value)
      if value == round - 2 then self.by_identity[key] = nil end
    end
    print(#self.holes, table.concat(order, " "), tostring({}), ("a"):shout())
  end
  assert(self.me == self and read() == 6 and self.json[1] == json.null)
  assert(self.peek() == "from a dead thread" and self.peek_again() == "from a lost thread")
  print(debug.traceback(dead), coroutine.close(dead))
  print("done")
end

return Objects
