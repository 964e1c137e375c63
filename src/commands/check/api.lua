-- The fields of the globals, of each library among them, and of the modules that are asked for, by their owners' names.
local owners = {}

---@param owner string
---@param value table
local function list(owner, value)
  local names = {}
  for name in pairs(value) do names[#names + 1] = name end
  owners[owner] = names
end

list("_G", _G)
for name, value in pairs(_G) do
  if type(value) == "table" then list(name, value) end
end
for _, name in ipairs({ ... }) do
  local is_there, module = pcall(require, name)
  if not is_there then
    owners["@" .. name] = tostring(module)
  elseif type(module) == "table" and not (getmetatable(module) or {}).__index then
    list("@" .. name, module)
  end
end
return owners
