-- luassert's assertions.
local host = require("_spec.host")
local show = require("_spec.show")
local spies = require("_spec.spies")
local spy_assertions = require("_spec.spy_assertions")
local wording = require("_spec.words")

---Returns whether it passed, what was expected in words that follow "to", and what came instead.
---@alias Check fun(...: any): boolean, string, string

---@class Assertion
---@field arguments integer How many it needs. The next is a message for its failure.
---@field check Check

local ALIASES = {
  equals = "equal",
  errors = "error",
  match = "matches",
  error_match = "error_matches",
  match_error = "error_matches",
  matches_error = "error_matches",
}

---@type table<string, Assertion>
local assertions = {}

---@param name string
---@param arguments integer
---@param check Check
local function define(name, arguments, check)
  assertions[name] = { arguments = arguments, check = check }
end

---@param value any
---@param wanted type
---@param what string
local function require_type(value, wanted, what)
  if type(value) ~= wanted then error(string.format("%s must be a %s, not %s", what, wanted, show.value(value)), 0) end
end

---@param name string
---@param words string
---@param holds fun(value: any): boolean
local function define_property(name, words, holds)
  define(name, 1, function(value) return holds(value), "be " .. words, "got " .. show.value(value) end)
end

define_property("true", "true", function(value) return value == true end)
define_property("false", "false", function(value) return value == false end)
define_property("nil", "nil", function(value) return value == nil end)
define_property("truthy", "truthy", function(value) return not not value end)
define_property("falsy", "falsy", function(value) return not value end)
for _, name in ipairs({ "boolean", "number", "string", "table", "function", "userdata", "thread" }) do
  define_property(name, "a " .. name, function(value) return type(value) == name end)
end

define("equal", 2, function(expected, actual)
  local holds, found = expected == actual, "got " .. show.value(actual)
  if not holds and type(expected) == "table" and #show.differences(expected, actual) == 0 then
    found = "got another table with the same contents; `same` compares those"
  end
  return holds, "equal " .. show.value(expected), found
end)

define("same", 2, function(expected, actual)
  local differences, found = show.differences(expected, actual), "got " .. show.value(actual)
  if #differences > 0 and type(expected) == "table" and type(actual) == "table" then
    found = found .. "\n" .. table.concat(differences, "\n")
  end
  return #differences == 0, "be the same as " .. show.value(expected), found
end)

define("near", 3, function(expected, actual, tolerance)
  require_type(expected, "number", "the expected value")
  require_type(actual, "number", "the value")
  require_type(tolerance, "number", "the tolerance")
  local holds = expected == actual or math.abs(expected - actual) <= tolerance
  return holds, string.format("be within %s of %s", tolerance, show.value(expected)), "got " .. show.value(actual)
end)

define("matches", 2, function(pattern, actual, start, plain)
  require_type(pattern, "string", "the pattern")
  if type(actual) ~= "number" then require_type(actual, "string", "the value") end
  local holds = string.find(tostring(actual), pattern, math.type(start) and start or 1, plain) ~= nil
  return holds, "match " .. show.value(pattern), "got " .. show.value(actual)
end)

define("unique", 1, function(list, deep)
  require_type(list, "table", "the value")
  return show.is_unique(list, deep), "have only unique items", "got " .. show.value(list)
end)

---@param fn any
---@return boolean raised
---@return any error
---@return string outcome
local function attempt(fn)
  if not host.is_callable(fn) then require_type(fn, "function", "what is to raise") end
  local succeeded, problem = pcall(fn)
  return not succeeded, problem, succeeded and "it returned" or "it raised " .. show.value(problem)
end

define("error", 1, function(fn, expected)
  local raised, problem, outcome = attempt(fn)
  if expected == nil then return raised, "raise an error", outcome end
  local bare = type(expected) == "string" and (string.gsub(tostring(problem), "^[^\n]-:%d+: ", "", 1))
  local holds = raised and (bare == expected or #show.differences(expected, problem) == 0)
  return holds, "raise " .. show.value(expected), outcome
end)

define("error_matches", 2, function(fn, pattern, start, plain)
  require_type(pattern, "string", "the pattern")
  local raised, problem, outcome = attempt(fn)
  local text = string.gsub(tostring(problem), "^[^\n]-:%d+: ", "", 1)
  local holds = raised and string.find(text, pattern, math.type(start) and start or 1, plain) ~= nil
  return holds, "raise an error that matches " .. show.value(pattern), outcome
end)

---@param message any
---@param is_negated boolean
---@param expectation string
---@param found string
local function fail(message, is_negated, expectation, found)
  local text = string.format("expected it %sto %s\nbut %s", is_negated and "not " or "", expectation, found)
  error(message and tostring(message) .. "\n" .. text or text, 0)
end

---@param words string[]
---@param message any
---@param ... any
---@return any ...
local function run(words, message, ...)
  local name, is_negated = wording.parse(words)
  name = ALIASES[name] or name
  local assertion, count = assertions[name], select("#", ...)
  if spy_assertions[name] then error(string.format("'%s' must follow assert.spy(...)", name), 0) end
  if not assertion then
    error(string.format("there is no assertion '%s'; there are: %s", name, show.keys(assertions)), 0)
  end
  -- A call that returns nothing leaves out the last argument, and counts as nil.
  if count < assertion.arguments - 1 then
    error(string.format("the assertion '%s' needs %d arguments", name, assertion.arguments), 0)
  end

  -- A negated `error` has no expected error, so the argument after the function is the failure message.
  local takes_expected_error = name == "error" and not is_negated
  local given = name == "error" and is_negated and math.min(count, 1) or count
  local holds, expectation, found = assertion.check(table.unpack({ ... }, 1, given))
  if holds ~= is_negated then return ... end
  local last = count > (takes_expected_error and 2 or assertion.arguments) and select(count, ...)
  fail(message or type(last) == "string" and last, is_negated, expectation, found)
end

---@param words string[]
---@param message any
---@param spy Spy
---@param ... any
local function run_on_spy(words, message, spy, ...)
  local name, is_negated = wording.parse(words)
  local check = spy_assertions[name]
  if not check then
    error(string.format("a spy has no assertion '%s'; it has: %s", name, show.keys(spy_assertions)), 0)
  end
  local holds, expectation, found = check(spy, ...)
  if holds == is_negated then fail(message, is_negated, expectation, found) end
end

---@param words string[]
---@param message? any
---@param spy? Spy What `assert.spy` was given.
---@return table
local function chain(words, message, spy)
  return setmetatable({}, {
    __index = function(_, key)
      if key == "message" then return function(text) return chain(words, text, spy) end end
      if key ~= "spy" and key ~= "stub" then return chain(wording.extend(words, key), message, spy) end
      return function(given, text)
        if spies.spy.is_spy(given) then return chain(words, text or message, given) end
        error(string.format("assert.%s needs a spy, not %s", key, show.value(given)), 0)
      end
    end,
    __call = function(_, ...)
      if spy then return run_on_spy(words, message, spy, ...) end
      if #words > 0 then return run(words, message, ...) end
      if ... then return ... end
      error(select(2, ...) or message or "assertion failed!", 0)
    end,
  })
end

return chain({})
