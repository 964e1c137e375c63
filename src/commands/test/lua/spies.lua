-- luassert's spies, stubs and mocks. They change tables of the example's own actor, so they see only its calls.
local host = require("_spec.host")
local matchers = require("_spec.match")
local show = require("_spec.show")

local spies = {}

---The spies that stand in a table, oldest first.
---@type Spy[]
local placed = {}

local methods = {}
local Spy = { __index = methods, __tostring = function(spy) return "<spy on " .. spy.label .. ">" end }

---@param value any
---@return boolean
local function is_spy(value)
  return getmetatable(value) == Spy
end

---@param value any
---@param copies table<table, table>
---@return any
local function snapshot(value, copies)
  if type(value) ~= "table" or is_spy(value) or matchers.is_matcher(value) then return value end
  if copies[value] then return copies[value] end
  local copy, metatable = {}, getmetatable(value)
  copies[value] = copy
  for key, item in next, value do copy[key] = snapshot(item, copies) end
  return type(metatable) == "table" and setmetatable(copy, metatable) or copy
end

---Values as they are now, so that a later change to a table does not rewrite what a spy has seen.
---@param ... any
---@return SpyRecord
local function record(...)
  local refs = table.pack(...)
  return { vals = snapshot(refs, {}), refs = refs }
end

---@param wanted table As `table.pack` gives them.
---@param seen SpyRecord
---@return boolean
function spies.fits(wanted, seen)
  for index = 1, wanted.n do
    if not matchers.fits(wanted[index], seen.vals[index], seen.refs[index]) then return false end
  end
  return wanted.n == seen.vals.n
end

---@param spy Spy
---@param ... any
---@return any ...
local function note_results(spy, ...)
  table.insert(spy.returnvals, record(...))
  return ...
end

function Spy.__call(spy, ...)
  table.insert(spy.calls, record(...))
  return note_results(spy, spy.callback(...))
end

function methods:clear()
  self.calls, self.returnvals = {}, {}
  return self
end

function methods:revert()
  if self.restore then self.restore() end
  self.restore = nil
  return self.original
end

function methods:called(times)
  return times == nil and #self.calls > 0 or #self.calls == times, #self.calls
end

---@param callback? any
---@return Spy
local function new_spy(callback)
  if callback ~= nil and not host.is_callable(callback) then
    error("a spy needs a function, not " .. show.value(callback), 0)
  end
  local spy = { calls = {}, returnvals = {}, label = "a function", original = callback }
  spy.callback = callback or function() end
  return setmetatable(spy, Spy) --[[@as Spy]]
end

---Puts a spy in the place of a table's field.
---@param owner table
---@param key any
---@param callback any
---@return Spy
local function place(owner, key, callback)
  -- An inherited method is not copied into the table when the spy goes.
  local own = rawget(owner, key)
  local spy = new_spy(callback) --[[@as table]]
  spy.label, spy.original, spy.is_placed = show.value(key), owner[key], true
  function spy.restore() rawset(owner, key, own) end
  rawset(owner, key, spy)
  table.insert(placed, spy)
  return spy
end

---@param owner table
---@param key any
---@return Spy
local function spy_on(owner, key)
  if type(owner) ~= "table" then error("spy.on needs a table and a key, not " .. show.value(owner), 0) end
  if not host.is_callable(owner[key]) then
    error(string.format("spy.on needs a function, but the field %s is %s", show.value(key), show.value(owner[key])), 0)
  end
  return place(owner, key, owner[key])
end

---@param ... any
---@return function
local function returning(...)
  local results = table.pack(...)
  return function() return table.unpack(results, 1, results.n) end
end

---@param owner? table
---@param key? any
---@param ... any What it returns, or one function that it calls.
---@return Stub
local function new_stub(owner, key, ...)
  if owner == nil and key == nil then owner, key = {}, "stub" end
  if type(owner) ~= "table" or key == nil then error("stub needs a table and a key, not " .. show.value(owner), 0) end
  if owner[key] ~= nil and not host.is_callable(owner[key]) then
    local text = "stub needs a function or nil, but the field %s is %s"
    error(string.format(text, show.value(key), show.value(owner[key])), 0)
  end
  local default = { answer = select("#", ...) == 1 and host.is_callable(...) and ... or returning(...) }
  local cases = {}
  local stub = place(owner, key, function(...)
    local arguments = table.pack(...)
    local call = { vals = arguments, refs = arguments }
    for _, case in ipairs(cases) do
      if case.answer and spies.fits(case.wanted, call) then return case.answer(...) end
    end
    return default.answer(...)
  end) --[[@as table]]

  ---@param case table
  ---@return StubAnswer
  local function setters(case)
    local function invokes(answer)
      if not host.is_callable(answer) then error("invokes needs a function, not " .. show.value(answer), 0) end
      case.answer = answer
      return stub
    end
    return { invokes = invokes, returns = function(...) return invokes(returning(...)) end }
  end
  stub.by_default = setters(default)
  stub.returns, stub.invokes = stub.by_default.returns, stub.by_default.invokes
  function stub.on_call_with(...)
    matchers.check_finished(table.pack(...))
    table.insert(cases, { wanted = record(...).vals })
    return setters(cases[#cases])
  end
  return stub
end

---Calls `visit` with each field that is no table or is a spy, in a table and in the tables inside it.
---@param owner any
---@param visit fun(owner: table, key: any, value: any)
---@param seen table<table, true?>
local function walk(owner, visit, seen)
  if type(owner) ~= "table" or seen[owner] then return end
  seen[owner] = true
  for key, value in next, owner do
    if type(value) == "table" and not is_spy(value) then walk(value, visit, seen) else visit(owner, key, value) end
  end
end

---@param object any
---@param uses_stubs? boolean
---@param answer? function What the stubs call.
---@return any object
local function new_mock(object, uses_stubs, answer)
  if type(object) == "function" then return uses_stubs and new_stub(nil, nil, answer) or new_spy(object) end
  walk(object, function(owner, key, value)
    if type(value) ~= "function" then return end
    if uses_stubs then new_stub(owner, key, answer or returning()) else spy_on(owner, key) end
  end, {})
  return object
end

---@param method "clear"|"revert"
---@return fun(object: any): any
local function for_each_spy(method)
  return function(object)
    if is_spy(object) then return object[method](object) end
    walk(object, function(_, _, value)
      if is_spy(value) then value[method](value) end
    end, {})
    return object
  end
end

---@param functions table
---@return table module Calling it calls its `new`.
local function callable(functions)
  return setmetatable(functions, { __call = function(_, ...) return functions.new(...) end })
end

spies.spy = callable({ new = new_spy, on = spy_on, is_spy = is_spy })
spies.stub = callable({ new = new_stub })
spies.mock = callable({ new = new_mock, clear = for_each_spy("clear"), revert = for_each_spy("revert") })

---Takes every spy out of its table.
function spies.revert_all()
  while #placed > 0 do table.remove(placed):revert() end
end

return spies
