-- Probes, stand-ins and clients, as the example's actor keeps them.
local host = require("_spec.host")
local report = require("_spec.report")
local show = require("_spec.show")

local actor, task, world = host.actor, host.task, host.world

local probes = {}

local PATIENCE_SECONDS = 5

---By a probe's actor, by the kind that it replaces, or for a client by the negative of its actor's id.
---@type table<ActorId|string, Recorder>
probes.active = {}

---@class Recorder: Probe
---@field label string
---@field handlers table<string, any>
---@field selves table<ActorId, table>
---@field unread Received[]
---@field alarms table<Task, true> Each ends a wait, by its time running out or by being cancelled.
local Recorder = {}
Recorder.__index = Recorder

---Has an actor run an errand, and raises if it cannot.
---@param to Address
---@param errand Errand
---@param timeout? number
---@return any ...
function probes.ask(to, errand, timeout)
  local answer = table.pack(actor.call(to, "_spec", errand, { timeout = timeout, hold = false }))
  if answer[1] == false then error(answer[2], 0) end
  if answer[1] == nil then
    error(string.format("the actor %s did not answer: %s", show.value(to), table.concat(answer, ", ", 2, answer.n)), 0)
  end
  return table.unpack(answer, 2, answer.n)
end

---@param label string
---@param handlers? table<string, any>
---@return Recorder
function probes.new(label, handlers)
  for key in pairs(handlers or {}) do
    if key ~= "init" and not string.find(tostring(key), "^on_.") then
      error(string.format("a stand-in has `init` and handlers, and no '%s'; did you mean 'on_%s'?", key, key), 0)
    end
  end
  local lists = { received = {}, spawned = {}, selves = {}, unread = {}, alarms = {} }
  lists.label, lists.handlers = label, handlers or {}
  return setmetatable(lists, Recorder) --[[@as Recorder]]
end

---@param problem any
---@return string
local function explain(problem)
  return (string.gsub(report.explain(problem, debug.traceback(), "a stand-in"), "\nstack traceback:.*", ""))
end

---Records the mail, and returns what `pcall` returns for its handler.
---@param mail Mail
---@return boolean succeeded
---@return any ...
function Recorder:take(mail)
  local handler, this = self.handlers[mail.name and "on_" .. mail.name or "init"], self.selves[mail.actor]
  if not this then
    this = { id = mail.actor }
    self.selves[mail.actor] = this
  end
  if mail.name then
    local entry = { name = mail.name, payload = mail.payload, sender = mail.sender, sent_at = mail.sent_at }
    entry.actor = mail.actor
    table.insert(self.received, entry)
    table.insert(self.unread, entry)
    for alarm in pairs(self.alarms) do task.cancel(alarm) end
  else
    table.insert(self.spawned, { id = mail.actor, args = mail.payload })
  end
  if not host.is_callable(handler) then return true, handler end
  -- The handler runs as its own task, so that its calls do not hold the mailbox of every other stand-in.
  local answering = task.spawn(xpcall, handler, explain, this, mail.payload, mail.sender, mail.sent_at)
  return select(2, task.join(answering))
end

---Takes the first unread message of that name, and waits for one if need be.
---@param name? string
---@param seconds number
---@return Received?
function Recorder:await(name, seconds)
  if name ~= nil and type(name) ~= "string" then error("a message's name is needed, not " .. show.value(name), 0) end
  if type(seconds) ~= "number" then error("a number of seconds is needed, not " .. show.value(seconds), 0) end
  local deadline, has_expired = world.time() + seconds, false
  while true do
    for index, entry in ipairs(self.unread) do
      if name == nil or entry.name == name then return table.remove(self.unread, index) end
    end
    if has_expired then return nil end
    local alarm = task.spawn(function() task.wait(math.max(0, deadline - world.time())) end)
    self.alarms[alarm] = true
    has_expired = task.join(alarm)
    self.alarms[alarm] = nil
  end
end

function Recorder:expect(name, seconds)
  local entry = self:await(name, seconds or PATIENCE_SECONDS)
  if entry then return entry.payload, entry.sender, entry.sent_at end
  local others = {}
  for index, other in ipairs(self.unread) do others[index] = other.name end
  local text = "expected %s to get %s within %s s\nbut %s"
  local found = #others == 0 and "nothing came" or "its unread messages are " .. show.value(others)
  local wanted = name and show.value(name) or "a message"
  error(string.format(text, self.label, wanted, seconds or PATIENCE_SECONDS, found), 0)
end

function Recorder:expect_none(name, seconds)
  local entry = self:await(name, seconds or PATIENCE_SECONDS)
  if not entry then return end
  local text = "expected %s not to get %s\nbut at %s s it was sent %q with %s"
  local what = name and show.value(name) or "a message"
  error(string.format(text, self.label, what, entry.sent_at, entry.name, show.value(entry.payload)), 0)
end

function Recorder:payloads(name)
  local payloads, count = {}, 0
  for _, entry in ipairs(self.received) do
    if entry.name == name then
      count = count + 1
      payloads[count] = entry.payload
    end
  end
  return payloads, count
end

function Recorder:count(name)
  return name and select(2, self:payloads(name)) or #self.received
end

---Calls a function of the API as the probe's own actor.
---@param library string
---@param name string
---@param ... any
---@return any ...
function Recorder:act(library, name, ...)
  if not self.id then error(string.format("%s has no actor of its own", self.label), 0) end
  if self.id == actor.id() then return host[library][name](...) end
  local code = string.format("%s.%s(...)", library, name)
  return probes.ask(self.id, { verb = "eval", code = code, arguments = table.pack(...) }, math.huge)
end

function Recorder:listen(...)
  for _, name in ipairs({ ... }) do self:act("events", "subscribe", name) end
  return self
end

function Recorder:send(to, name, payload)
  self:act("actor", "send", to, name, payload)
end

function Recorder:call(to, name, payload, timeout)
  return self:act("actor", "call", to, name, payload, { timeout = timeout, hold = false })
end

---@param id ActorId
---@return Client
function probes.connect(id)
  ---@type table<string, any>
  local connection = probes.new(string.format("the client of actor %d", id))
  probes.active[-id] = connection

  ---@param name string
  ---@param payload any
  ---@return Errand
  local function frame(name, payload)
    -- messages.lua declares the message again under this name, so sending it checks the payload.
    local fits, problem = pcall(actor.send, actor.id(), "_client_" .. name, payload)
    if not fits then error((string.gsub(tostring(problem), "'_client_", "'client_")), 0) end
    return { verb = "handle", name = "client_" .. name, payload = payload }
  end

  function connection:send(name, payload)
    actor.send(id, "_spec", frame(name, payload))
  end

  function connection:call(name, payload, timeout)
    local answer = table.pack(actor.call(id, "_spec", frame(name, payload), { timeout = timeout, hold = false }))
    return table.unpack(answer, answer[1] and 2 or 1, answer.n)
  end

  function connection:disconnect(reason)
    actor.send(id, "_spec", { verb = "disconnect", payload = { reason = reason or "closed" } })
  end

  actor.send(id, "_spec", { verb = "connect" })
  return connection
end

return probes
