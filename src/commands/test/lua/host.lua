-- The API as it was before the spec ran. The runner uses these copies, so that a spec's spies and stubs never see it.

---@generic T: table
---@param library T
---@return T
local function copy(library)
  local functions = {}
  for name, value in pairs(library) do functions[name] = value end
  return functions
end

local host = { actor = copy(actor), events = copy(events), task = copy(task), world = copy(world) }

---The globals of the modules that run only in the example's actor, which harness.rs gives them as their `_ENV`. Those
---modules write `string.find(text)` and not `text:find()`, since a string's methods come from the real library.
host.globals = setmetatable({}, { __index = _G, __newindex = _G })
for name, value in pairs(_G) do
  if type(value) == "function" then rawset(host.globals, name, value) end
end
for _, name in ipairs({ "coroutine", "debug", "math", "string", "table" }) do
  rawset(host.globals, name, copy(_G[name]))
end

local getmetatable, rawget, type = getmetatable, rawget, type

---Whether a value is a function, or has `__call` as a spy does.
---@param value any
---@return boolean
function host.is_callable(value)
  local metatable = getmetatable(value)
  return type(value) == "function" or type(metatable) == "table" and rawget(metatable, "__call") ~= nil
end

return host
