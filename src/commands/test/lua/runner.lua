-- The example's actor. It loads a spec's file, and then lists its examples or runs one of them.
local blocks = require("_spec.blocks")
local host = require("_spec.host")
local matchers = require("_spec.match")
local probes = require("_spec.probes")
local report = require("_spec.report")
local services = require("_spec.services")
local show = require("_spec.show")
local spies = require("_spec.spies")

---@class Plan
---@field file string
---@field texts table<string, string> Of the files under tests/, by path.
---@field example? integer Without one, the examples are listed.
---@field seconds number
---@field seed integer

---@type Plan
local plan = require("_spec.plan")

local actor, events, task, world = host.actor, host.events, host.task, host.world

local LUASSERT = {
  luassert = require("_spec.assert"),
  ["luassert.match"] = matchers.match,
  ["luassert.mock"] = spies.mock,
  ["luassert.spy"] = spies.spy,
  ["luassert.stub"] = spies.stub,
}

---What only specs and their helpers see. The world's modules keep Lua's own `assert`.
local globals = setmetatable({ assert = LUASSERT.luassert, spec = require("_spec.spec") }, { __index = _G })
globals.match, globals.mock, globals.spy, globals.stub = matchers.match, spies.mock, spies.spy, spies.stub
for name, word in pairs(blocks.words) do globals[name] = word end

---@param path string
---@return any
local function run_file(path)
  local text = string.gsub(plan.texts[path], "^#[^\n]*", "")
  local chunk, problem = load(text, "@" .. path, "t", globals)
  if not chunk then error(problem, 0) end
  return chunk()
end

local helpers = {}

---@param name string
---@return any ...
function globals.require(name)
  local path = string.gsub(tostring(name), "%.", "/") .. ".lua"
  if LUASSERT[name] then return LUASSERT[name] end
  if not plan.texts[path] then return require(name) end
  if helpers[path] == nil then helpers[path] = run_file(path) or true end
  return helpers[path]
end

---Reports the function's error, if it raises one.
---@param fn function
---@param place string
---@return boolean succeeded
local function attempt(fn, place)
  local succeeded, problem = xpcall(fn, function(problem)
    return getmetatable(problem) == blocks.Pending and problem or report.explain(problem, debug.traceback(), place)
  end)
  if not succeeded and getmetatable(problem) == blocks.Pending then
    report.send("pending", tostring(problem.reason or ""))
  elseif not succeeded then
    report.send("failure", tostring(problem))
  end
  return succeeded
end

---@param example Example
local function announce(example)
  ---@type SpecWorld
  local options = {}
  local settings, replaced, kinds = {}, {}, {}
  for _, block in ipairs(example.blocks) do
    for key, value in pairs(block.options) do options[key] = value end
    settings[#settings + 1] = block.options.settings
    for kind in pairs(block.probes) do replaced[kind], kinds[#kinds + 1] = true, kind end
  end
  local actors = type(options.actors) == "table" and table.concat(options.actors --[[@as table]], "/") or ""
  local staging = show.literal({ actors = options.actors, settings = settings, replaced = replaced })
  local map = type(options.map) == "string" and "=" .. options.map or options.map == false and "=" or ""
  report.send("example", example.name, example.line, tostring(not example.body), options.seconds or "",
    tostring(options.director), map, table.concat(kinds, "/"), actors, staging)
end

---@param example Example
---@param place string
local function perform(example, place)
  local is_well = true
  for _, stage in ipairs({ "setup", "before_each" }) do
    for _, block in ipairs(example.blocks) do
      for _, before in ipairs(block.hooks[stage] or {}) do is_well = is_well and attempt(before, place) end
    end
  end
  if is_well then attempt(example.body, place) end
  for _, final in ipairs(blocks.finals) do attempt(final, place) end
  for _, stage in ipairs({ "after_each", "teardown" }) do
    for index = #example.blocks, 1, -1 do
      for _, after in ipairs(example.blocks[index].hooks[stage] or {}) do attempt(after, place) end
    end
  end
end

---Runs a function in a coroutine, which can be asked where it waits when its time is up.
---@param fn function
---@param place string
local function in_time(fn, place)
  local thread = coroutine.create(fn)
  local limit = task.delay(plan.seconds, function()
    task.wait()
    local problem = ("it has not ended after %s simulated seconds; --seconds or spec.world gives it more")
    report.send("failure", report.explain(string.format(problem, plan.seconds), debug.traceback(thread), place))
    actor.stop()
  end)
  coroutine.resume(thread)
  if coroutine.status(thread) ~= "dead" then report.send("failure", place .. ": it yielded outside a coroutine") end
  task.cancel(limit)
end

local Runner = { restart = "never" }

function Runner:work()
  self.loading = task.spawn(function() task.wait(math.huge) end)
  local is_loaded = false
  in_time(function() is_loaded = attempt(function() run_file(plan.file) end, plan.file) end, plan.file)
  blocks.open = nil
  local example = blocks.examples[plan.example]
  if is_loaded and not plan.example then
    for _, each in ipairs(blocks.examples) do announce(each) end
  elseif is_loaded and (not example or not example.body) then
    report.send("failure", plan.file .. ": it must describe the same examples each time that it is loaded")
  elseif is_loaded then
    for _, block in ipairs(example.blocks) do
      for kind, probe in pairs(block.probes) do probes.active[kind] = probe end
    end
    task.cancel(self.loading)
    -- This waits for a round, in which the map's actors that take no part leave.
    events.abort("_spec")
    local place = string.format("%s:%d", plan.file, example.line)
    in_time(function() perform(example, place) end, place)
    spies.revert_all()
    -- The example's last message may still cause an error.
    task.wait()
  end
  report.send("done")
end

-- `spec.reload` may restart `run`, but leaves alone a task that `init` has started.
function Runner:init()
  self.working = task.spawn(self.work, self)
end

function Runner:run()
  task.join(self.working)
  actor.stop()
end

function Runner:stop()
  report.send("stopped")
  world.stop()
end

---@param mail Mail
---@return boolean succeeded
---@return any ...
function Runner:on__spec_mail(mail)
  -- The map's stand-ins may get mail before the file has said how they answer.
  if blocks.open then task.join(self.loading) end
  return probes.active[mail.probe]:take(mail)
end

---@param call { name: string, request: ServiceOptions }
---@return ServiceResponse?, ServiceFailure?, string?
function Runner:on__spec_service(call)
  -- An answer comes in the next tick, as under `greenroom run`. By then the example has named its services.
  if blocks.open then task.join(self.loading) end
  task.wait()
  local succeeded, response, code, detail = xpcall(services.answer, function(problem)
    return report.explain(problem, debug.traceback(), plan.file)
  end, call.name, call.request)
  if succeeded then return response, code, detail end
  report.send("failure", tostring(response))
  return nil, "unreachable", "the spec's service has failed"
end

---@param succeeded boolean
---@param ... any
---@return any ...
local function results(succeeded, ...)
  if not succeeded then error(..., 0) end
  return ...
end

---Where the example is the director, a probe named `main` gets its mail.
return setmetatable(Runner, {
  __index = function(_, key)
    local name, id = type(key) == "string" and string.match(key, "^on_(.+)"), actor.id()
    if name and string.find(name, "^_client_") then return function() end end
    return name and probes.active[id] and function(_, payload, sender, sent_at)
      local mail = { probe = id, actor = id, name = name, payload = payload, sender = sender, sent_at = sent_at }
      return results(probes.active[id]:take(mail))
    end or nil
  end,
})
