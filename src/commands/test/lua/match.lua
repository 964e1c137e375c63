-- luassert's matchers, which stand for an argument in `called_with`, `returned_with` and `on_call_with`.
local show = require("_spec.show")
local wording = require("_spec.words")

---@class SpecMatcher
---@field label string
---@field holds fun(value: any): boolean
---@field is_by_reference? boolean Whether it needs the argument itself, and not the copy that a spy has made.

local Matcher = {
  __call = function(matcher, value) return matcher.holds(value) end,
  __tostring = function(matcher) return matcher.label end,
}

---The key under which the metatable of `match.is_number` and the like has its words.
local UNFINISHED = {}

local matchers = {}

---@param value any
---@return boolean
function matchers.is_matcher(value)
  return getmetatable(value) == Matcher
end

---Raises an error for a matcher that lacks its brackets, at any depth. It would otherwise count as an empty table.
---@param value any
---@param seen? table<table, true?>
function matchers.check_finished(value, seen)
  seen = seen or {}
  if type(value) ~= "table" or seen[value] then return end
  seen[value] = true
  local metatable = getmetatable(value)
  local words = type(metatable) == "table" and rawget(metatable, UNFINISHED)
  if words and #words > 0 then
    local name = "match." .. table.concat(words, "_")
    error(string.format("%s is not a matcher until it is called; write %s()", name, name), 0)
  end
  for _, item in next, value do matchers.check_finished(item, seen) end
end

---Compares by contents. A matcher may stand anywhere in `wanted`.
---@param wanted any
---@param value any A copy of `original`, from the time of the call.
---@param original any
---@param compared? table<table, table<table, true?>> The pairs of tables so far, which ends a cycle.
---@return boolean
function matchers.fits(wanted, value, original, compared)
  if matchers.is_matcher(wanted) then
    if wanted.is_by_reference then return wanted.holds(original) end
    return wanted.holds(value)
  end
  if type(wanted) ~= "table" or type(value) ~= "table" or rawequal(wanted, value) then return wanted == value end
  local metatable = getmetatable(wanted)
  if type(metatable) == "table" and metatable.__eq and metatable == getmetatable(value) then return wanted == value end
  compared = compared or {}
  compared[wanted] = compared[wanted] or {}
  if compared[wanted][value] then return true end
  compared[wanted][value] = true
  for key in next, value do
    if rawget(wanted, key) == nil then return false end
  end
  for key, item in next, wanted do
    local inner = type(original) == "table" and rawget(original, key) or nil
    if not matchers.fits(item, rawget(value, key), inner, compared) then return false end
  end
  return true
end

---Each takes the matcher's arguments, and returns its test.
---@type table<string, fun(...: any): fun(value: any): any>
local tests = {
  ["true"] = function() return function(value) return value == true end end,
  ["false"] = function() return function(value) return value == false end end,
  truthy = function() return function(value) return value end end,
  falsy = function() return function(value) return not value end end,
  equal = function(expected) return function(value) return value == expected end end,
  ref = function(expected) return function(value) return rawequal(value, expected) end end,
  same = function(expected) return function(value) return #show.differences(expected, value) == 0 end end,
}
for _, name in ipairs({ "nil", "boolean", "number", "string", "table", "function", "userdata", "thread" }) do
  tests[name] = function() return function(value) return type(value) == name end end
end

function tests.near(expected, tolerance)
  if type(expected) ~= "number" or type(tolerance) ~= "number" then error("match.near needs two numbers", 0) end
  return function(value) return type(value) == "number" and math.abs(value - expected) <= tolerance end
end

function tests.matches(pattern, start, plain)
  if type(pattern) ~= "string" then error("match.matches needs a pattern, not " .. show.value(pattern), 0) end
  return function(value)
    local is_text = type(value) == "string" or type(value) == "number" or (getmetatable(value) or {}).__tostring
    return is_text and string.find(tostring(value), pattern, start, plain)
  end
end

function tests.unique(deep)
  return function(list) return type(list) == "table" and show.is_unique(list, deep) end
end

---@param name string
---@param is_enough fun(matching: integer, all: integer): boolean
local function define_combination(name, is_enough)
  tests[name] = function(...)
    local parts = table.pack(...)
    for index = 1, math.max(parts.n, 1) do
      if not matchers.is_matcher(parts[index]) then
        error(string.format("match.%s needs matchers, not %s", name, show.value(parts[index])), 0)
      end
    end
    return function(value)
      local matching = 0
      for _, part in ipairs(parts) do matching = matching + (part(value) and 1 or 0) end
      return is_enough(matching, parts.n)
    end
  end
end

define_combination("all_of", function(matching, all) return matching == all end)
define_combination("any_of", function(matching) return matching > 0 end)
define_combination("none_of", function(matching) return matching == 0 end)
tests.equals, tests.match = tests.equal, tests.matches

---@param words string[]
---@param ... any
---@return SpecMatcher
local function build(words, ...)
  local name, is_negated = wording.parse(words)
  if not tests[name] then error(string.format("there is no matcher '%s'; there are: %s", name, show.keys(tests)), 0) end
  if name ~= "ref" then matchers.check_finished(table.pack(...)) end
  local test = tests[name](...)
  return setmetatable({
    label = string.format("match.%s%s", table.concat(words, "_"), show.arguments(table.pack(...))),
    holds = function(value) return (not test(value)) == is_negated end,
    is_by_reference = name == "ref",
  }, Matcher)
end

---@param words string[]
---@return table
local function chain(words)
  return setmetatable({}, {
    [UNFINISHED] = words,
    __index = function(_, key) return chain(wording.extend(words, key)) end,
    __call = function(_, ...) return build(words, ...) end,
  })
end

---The global `match`.
matchers.match = chain({})
matchers.match._ = setmetatable({ label = "match._", holds = function() return true end }, Matcher)
matchers.match.is_matcher = matchers.is_matcher

return matchers
