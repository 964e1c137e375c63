-- Gives mail to the handlers of the active states, by lending the behaviour an `on_<name>` for each.
local host = ... --[[@as Host]]
local kept = select(2, ...) --[[@as Kept]]

---@class Route
---@field behaviour table
---@field key string
---@field own any What the behaviour had there.
---@field lent function

kept.machines, kept.routes, kept.subscriptions = kept.machines or {}, kept.routes or {}, kept.subscriptions or {}

local handlers = {}

---@param machine Machine
---@return table state Empty between two states.
local function active_state(machine)
  return machine.tasks and machine.definition.states[machine.state] or {}
end

---Runs the handler of each state that has one, oldest machine first. The first one's results are the reply.
---@param key string
---@param ... any
---@return any ...
local function dispatch(key, ...)
  local reply
  for _, machine in ipairs(table.move(kept.machines, 1, #kept.machines, 1, {})) do
    local handler = active_state(machine)[key]
    if handler then
      local results = table.pack(handler(machine.owner, machine, ...))
      reply = reply or results
    end
  end
  if reply then return table.unpack(reply, 1, reply.n) end
end

---@param behaviour table
---@param keys table<string, true>
local function lend(behaviour, keys)
  for _, route in ipairs(kept.routes) do
    if rawget(route.behaviour, route.key) == route.lent then rawset(route.behaviour, route.key, route.own) end
  end
  kept.routes = {}
  for key in pairs(keys) do
    local function lent(_, ...) return dispatch(key, ...) end
    table.insert(kept.routes, { behaviour = behaviour, key = key, own = rawget(behaviour, key), lent = lent })
    rawset(behaviour, key, lent)
  end
end

---Ends only the subscriptions that it has made itself.
---@param names table<string, true>
local function listen(names)
  for name in pairs(kept.subscriptions) do
    if not names[name] then
      kept.subscriptions[name] = nil
      events.unsubscribe(name)
    end
  end
  for name in pairs(names) do
    if events.subscribe(name) then kept.subscriptions[name] = true end
  end
end

---Brings the behaviour and the subscriptions into line with the active states. Not for a task of `run`'s.
function handlers.update()
  local keys, names = {}, {}
  for _, machine in ipairs(kept.machines) do
    local state = active_state(machine)
    for key in pairs(state) do
      if key:sub(1, 3) == "on_" then keys[key] = true end
    end
    for _, name in ipairs(state.subscribe or {}) do names[name] = true end
  end
  listen(names)
  local behaviour = host.behaviour()
  if behaviour then lend(behaviour, keys) end
end

return handlers
