-- `describe`, `it` and their like. A file's blocks all run first, and only collect its examples.
local host = require("_spec.host")
local report = require("_spec.report")
local show = require("_spec.show")

---@alias Stage "setup"|"before_each"|"after_each"|"teardown"

---@class Block
---@field name? string
---@field parent? Block
---@field hooks table<Stage, function[]>
---@field options SpecWorld
---@field probes table<string, Probe> Of the kinds that it replaces.

---@class Example
---@field name string With those of its blocks.
---@field line integer
---@field blocks Block[] Outermost first.
---@field body? function A pending example has none.

local blocks = {}

---@type Example[]
blocks.examples = {}

---The block that is being described. There is none once an example runs.
---@type Block?
blocks.open = { hooks = {}, options = {}, probes = {} }

---What `finally` was given.
---@type function[]
blocks.finals = {}

---The metatable of the error with which `pending` leaves an example.
blocks.Pending = {}

---@param caller string
---@return Block
local function open(caller)
  return blocks.open or error(string.format("%s belongs in a describe block or at the top of the file", caller), 0)
end

---@param caller string
---@param value any
---@param wanted type
local function check(caller, value, wanted)
  if wanted == "function" and host.is_callable(value) then return end
  if type(value) ~= wanted then error(string.format("%s needs a %s, not %s", caller, wanted, show.value(value)), 0) end
end

---@param caller string
---@param name string
---@param body? function
local function add_example(caller, name, body)
  check(caller, name, "string")
  local chain, names = {}, { name }
  ---@type Block?
  local block = open(caller)
  while block do
    table.insert(chain, 1, block)
    if block.name then table.insert(names, 1, block.name) end
    block = block.parent
  end
  local line = 1
  for _, frame in ipairs(report.frames(debug.traceback())) do
    local found = string.match(string.lower(frame), "_spec%.lua:(%d+): in ")
    if found then
      line = math.tointeger(found) or line
      break
    end
  end
  table.insert(blocks.examples, { name = table.concat(names, " "), line = line, blocks = chain, body = body })
end

---@param stage Stage
---@return fun(fn: function)
local function hook(stage)
  return function(fn)
    check(stage, fn, "function")
    local hooks = open(stage).hooks
    hooks[stage] = hooks[stage] or {}
    table.insert(hooks[stage], fn)
  end
end

---These functions, as the globals of a spec.
---@type table<string, function>
local words = {
  before_each = hook("before_each"),
  after_each = hook("after_each"),
  setup = hook("setup"),
  teardown = hook("teardown"),
}
blocks.words = words

---@param name string
---@param body function
function words.describe(name, body)
  check("describe", name, "string")
  check("describe", body, "function")
  local parent = open("describe")
  blocks.open = { name = name, parent = parent, hooks = {}, options = {}, probes = {} }
  body()
  blocks.open = parent
end

---@param name string
---@param body? function
function words.it(name, body)
  if body ~= nil then check("it", body, "function") end
  add_example("it", name, body)
end

---@param name? string
function words.pending(name)
  if not blocks.open then error(setmetatable({ reason = name }, blocks.Pending)) end
  add_example("pending", name --[[@as string]])
end

---@param fn function
function words.finally(fn)
  check("finally", fn, "function")
  if blocks.open then error("finally belongs in an example", 0) end
  table.insert(blocks.finals, 1, fn)
end

words.context, words.insulate, words.test = words.describe, words.describe, words.it
words.lazy_setup, words.lazy_teardown = words.setup, words.teardown

local OPTIONS = {
  director = "boolean",
  actors = "boolean or table",
  map = "string or boolean",
  settings = "table",
  seconds = "number",
}

---`spec.world`.
---@param options SpecWorld
function blocks.set_options(options)
  check("spec.world", options, "table")
  local block = open("spec.world")
  for key, value in pairs(options) do
    if not OPTIONS[key] then
      error(string.format("spec.world has no option '%s'; it has actors, director, map, seconds and settings", key), 0)
    elseif not string.find(OPTIONS[key], type(value)) then
      error(string.format("spec.world's '%s' must be a %s, not %s", key, OPTIONS[key], show.value(value)), 0)
    elseif key == "seconds" and (value ~= value or value <= 0) then
      error("spec.world's 'seconds' must be above 0", 0)
    end
    local is_data, problem = pcall(show.literal, value)
    if not is_data then error(string.format("spec.world's '%s' must be plain data: %s", key, problem), 0) end
    block.options[key] = value
  end
end

return blocks
