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

---Whether a value is a function, or has `__call` as a spy does.
---@param value any
---@return boolean
function host.is_callable(value)
  local metatable = getmetatable(value)
  return type(value) == "function" or type(metatable) == "table" and rawget(metatable, "__call") ~= nil
end

return host
