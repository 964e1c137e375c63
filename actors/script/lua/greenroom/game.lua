-- The functions that an embedding game has registered. Each is a wrapper that holds only a name, so it can be saved.
local host = ... --[[@as Host]]

---@type table<string, function>
local wrappers = {}

---@param name any
---@return function?
local function find(_, name)
  if not host.has_game_function(name) then return nil end
  wrappers[name] = wrappers[name] or host.entry(function(...) return host.call_game(name, ...) end)
  return wrappers[name]
end

return setmetatable({}, { __index = find })
