-- What follows `assert.spy(s)`. Each check takes the spy and then its own arguments, and returns what a `Check` does.
local matchers = require("_spec.match")
local show = require("_spec.show")
local spies = require("_spec.spies")

local RECORDS_SHOWN_MAX = 5

---@type table<string, Check>
local checks = {}

---@param count integer
---@return string
local function times(count)
  return count == 1 and "once" or count .. " times"
end

---@param spy table
---@return string
local function calls_of(spy)
  if #spy.calls > 0 or not spy.is_placed then return "it was called " .. times(#spy.calls) end
  return "it was never called; a spy sees the calls of the example's own actor, and no other's"
end

---@param name string
---@param words string
---@param holds fun(count: integer, bound: integer): boolean
local function define_count(name, words, holds)
  checks[name] = function(spy, bound)
    if bound == nil and name == "called" then return #spy.calls > 0, "be called", calls_of(spy) end
    if type(bound) ~= "number" then error(string.format("'%s' needs a number, not %s", name, show.value(bound)), 0) end
    return holds(#spy.calls, bound), "be called " .. words .. times(bound), calls_of(spy)
  end
end

define_count("called", "", function(count, bound) return count == bound end)
define_count("called_at_least", "at least ", function(count, bound) return count >= bound end)
define_count("called_at_most", "at most ", function(count, bound) return count <= bound end)
define_count("called_more_than", "more than ", function(count, bound) return count > bound end)
define_count("called_less_than", "less than ", function(count, bound) return count < bound end)

---@param name string
---@param list "calls"|"returnvals"
---@param wish string
---@param fact string
local function define_values(name, list, wish, fact)
  checks[name] = function(spy, ...)
    local wanted, records, shown = table.pack(...), spy[list], {}
    matchers.check_finished(wanted)
    local expectation = wish .. show.arguments(wanted)
    for index = #records, 1, -1 do
      local seen = records[index]
      if spies.fits(wanted, seen) then return true, expectation, fact .. show.arguments(seen.vals) end
      if #shown < RECORDS_SHOWN_MAX then table.insert(shown, 1, show.arguments(seen.vals)) end
    end
    if #records > #shown then table.insert(shown, 1, "...") end
    return false, expectation, #records == 0 and calls_of(spy) or fact .. table.concat(shown, ", ")
  end
end

define_values("called_with", "calls", "be called with ", "it was called with ")
define_values("returned_with", "returnvals", "return ", "it returned ")

return checks
