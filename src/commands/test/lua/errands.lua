-- What an example may have any actor do. Each errand runs there as a handler.
local json = require("greenroom.json")

---@class Errand
---@field verb string
---@field name? string
---@field payload? any
---@field code? string
---@field arguments? table As `table.pack` gives them.

---@type table<string, fun(behaviour: table, self: table, errand: Errand): boolean, ...>
local errands = {}

local SCALARS = { boolean = true, number = true, string = true }

---A copy without what cannot be sent.
---@param value any
---@param ancestors table<table, true?>
---@return any
local function data_of(value, ancestors)
  if SCALARS[type(value)] or rawequal(value, json.null) then return value end
  if type(value) ~= "table" or ancestors[value] then return nil end
  ancestors[value] = true
  local copy, metatable = {}, getmetatable(value)
  for key, item in next, value do
    if SCALARS[type(key)] then copy[key] = data_of(item, ancestors) end
  end
  ancestors[value] = nil
  return type(metatable) == "table" and setmetatable(copy, metatable) or copy
end

function errands.state(_, self)
  return true, data_of(self, {})
end

function errands.eval(_, self, errand)
  local start, arguments = "local self = ...; return (function(...) ", errand.arguments or {}
  local finish = "\nend)(select(2, ...))"
  local code, problem = load(start .. "return " .. errand.code .. finish, "=eval")
  if not code then code, problem = load(start .. errand.code .. finish, "=eval") end
  if not code then return false, problem end
  return pcall(code, self, table.unpack(arguments, 1, arguments.n))
end

---Runs a handler that only the engine could otherwise reach.
function errands.handle(behaviour, self, errand)
  local handler = behaviour["on_" .. errand.name]
  if not handler then return true, nil, "no_handler" end
  return true, handler(self, errand.payload, nil, world.time())
end

local send_to_client = client.send

function errands.connect(behaviour, self)
  rawset(client, "send", function(name, payload)
    local succeeded, problem = pcall(send_to_client, name, payload)
    if not succeeded then error((tostring(problem):gsub("^lib/_spec/.-:%d+: ", "")), 2) end
    local id = actor.id()
    ---@type Mail
    local mail = { probe = -id, actor = id, name = name, payload = payload, sender = id, sent_at = world.time() }
    actor.send(world.get("_spec.runner"), "_spec_mail", mail)
  end)
  return errands.handle(behaviour, self, { verb = "handle", name = "connected" })
end

function errands.disconnect(behaviour, self, errand)
  rawset(client, "send", send_to_client)
  return errands.handle(behaviour, self, { verb = "handle", name = "disconnected", payload = errand.payload })
end

---@param behaviour table
---@param self table
---@param errand Errand
---@return boolean succeeded
---@return any ... Its results, or its error.
return function(behaviour, self, errand)
  return errands[errand.verb](behaviour, self, errand)
end
