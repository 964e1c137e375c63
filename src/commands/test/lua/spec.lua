-- The global `spec`, which docs/types/spec.lua describes.
local blocks = require("_spec.blocks")
local host = require("_spec.host")
local plan = require("_spec.plan")
local probes = require("_spec.probes")
local reload = require("_spec.reload")
local report = require("_spec.report")
local services = require("_spec.services")
local show = require("_spec.show")

local actor, task, world = host.actor, host.task, host.world

---@type table<string, any>
local spec = { world = blocks.set_options, seed = plan.seed }

---@param caller string
local function in_example(caller)
  if blocks.open then error(string.format("spec.%s belongs in an example, or in before_each", caller), 0) end
end

---@param name? string
---@param handlers? table<string, any>
---@param place? Point
---@return Probe
function spec.stand_in(name, handlers, place)
  in_example("stand_in")
  local probe = probes.new(name and show.value(name) or "the probe", handlers)
  if name == "main" and actor.find("main") == actor.id() then
    probe.id = actor.id()
    if place then body.teleport(place.x, place.y) end
    if probe.handlers.init then assert(probe:take({ probe = probe.id, actor = probe.id })) end
  else
    probe.id = actor.spawn("_spec.probe", nil, { name = name, x = place and place.x, y = place and place.y })
  end
  probes.active[probe.id] = probe
  return probe
end

---@param name? string
---@param place? Point
---@return Probe
function spec.probe(name, place)
  in_example("probe")
  return spec.stand_in(name, nil, place)
end

---@param kind string
---@param handlers? table<string, any>
---@return Probe
function spec.replace(kind, handlers)
  if type(kind) ~= "string" or kind == "main" or not string.find(kind, "^[^/,]+$") then
    error("spec.replace needs a kind other than the director's, not " .. show.value(kind), 0)
  end
  local probe = probes.new("the kind " .. show.value(kind), handlers)
  if blocks.open then
    blocks.open.probes[kind] = probe
  else
    local is_known, problem = pcall(actor.count, kind)
    if not is_known then error(string.match(tostring(problem), "%((unknown kind.*)%)$") or problem, 0) end
    probes.active[kind] = probe
    world.set("_spec.replaced." .. kind, true)
  end
  return probe
end

---@param name string
---@param answer fun(request: ServiceOptions): ServiceStandInResponse?, ServiceFailure?, string?
---@return ServiceStandIn
function spec.service(name, answer)
  in_example("service")
  if type(name) ~= "string" or not host.is_callable(answer) then
    error("spec.service needs a service's name, and a function that answers its requests", 0)
  end
  return services.supply(name, answer)
end

---@param to Address
---@return Client
function spec.client(to)
  in_example("client")
  return probes.connect(spec.eval(to, "actor.id()"))
end

---@param to Address
---@return table
function spec.state(to)
  in_example("state")
  return probes.ask(to, { verb = "state" })
end

---@param to Address
---@param code string
---@param ... any
---@return any ...
function spec.eval(to, code, ...)
  in_example("eval")
  if type(code) ~= "string" then error("spec.eval needs Lua as text, since a function cannot be sent", 0) end
  return probes.ask(to, { verb = "eval", code = code, arguments = table.pack(...) }, math.huge)
end

---@param condition fun(): any
---@param seconds? number
---@return any
function spec.eventually(condition, seconds)
  in_example("eventually")
  seconds = seconds or 60
  local deadline = world.time() + seconds
  while true do
    local value = condition()
    if value then return value end
    if world.time() >= deadline then
      error(string.format("expected the condition to come true within %s s", seconds), 0)
    end
    task.wait()
  end
end

---@param files? table<string, FileChange>
function spec.reload(files)
  in_example("reload")
  reload(files)
end

---@param text? string
function spec.expect_error(text)
  in_example("expect_error")
  text = tostring(text or "")
  local missing = string.format("expected a script error with %s in it\nbut there was none", show.value(text))
  report.send("expect_error", text, report.explain(missing, debug.traceback(), plan.file))
end

---@param status? integer
function spec.expect_stop(status)
  in_example("expect_stop")
  local missing = string.format("expected a script to call world.stop(%d)", status or 0)
  report.send("expect_stop", status or 0, report.explain(missing, debug.traceback(), plan.file))
end

return spec
