-- Values as text: for people to read, and for another Lua state to load.
local show = {}

local ENTRIES_MAX, DEPTH_MAX, STRING_BYTES_MAX, DIFFERENCES_MAX = 20, 4, 400, 10

---@param key any
---@return boolean
local function is_name(key)
  return type(key) == "string" and string.find(key, "^[%a_][%w_]*$") ~= nil
end

---The keys of all the tables, once each: numbers, then strings, then the rest.
---@param ... table
---@return any[]
local function sorted_keys(...)
  local groups, seen = { number = {}, string = {}, other = {} }, {}
  for _, value in ipairs({ ... }) do
    for key in next, value do
      if not seen[key] then table.insert(groups[type(key)] or groups.other, key) end
      seen[key] = true
    end
  end
  table.sort(groups.number)
  table.sort(groups.string)
  table.move(groups.string, 1, #groups.string, #groups.number + 1, groups.number)
  return table.move(groups.other, 1, #groups.other, #groups.number + 1, groups.number)
end

---Reads like a Lua constructor, cut short where it is large.
---@param value any
---@param depth? integer
---@return string
function show.value(value, depth)
  depth = depth or 0
  if type(value) == "string" then
    local quoted = string.gsub(string.format("%q", string.sub(value, 1, STRING_BYTES_MAX)), "\\\n", "\\n")
    return #value > STRING_BYTES_MAX and string.format("%s... (%d bytes)", quoted, #value) or quoted
  end
  -- Two floats that differ must not look the same.
  if math.type(value) == "float" and math.abs(value) < math.huge and tonumber(tostring(value)) ~= value then
    return string.format("%.17g", value)
  end
  if type(value) ~= "table" then return tostring(value) end
  local metatable = getmetatable(value)
  -- Spies and matchers.
  if type(metatable) == "table" and metatable.__call and metatable.__tostring then return tostring(value) end
  if next(value) == nil then return "{}" end
  if depth >= DEPTH_MAX then return "{...}" end

  local keys, parts = sorted_keys(value), {}
  for index, key in ipairs(keys) do
    if index > (depth < 2 and ENTRIES_MAX or ENTRIES_MAX // 4) then
      parts[index] = string.format("... %d more", #keys - index + 1)
      break
    end
    local label = key == index and "" or (is_name(key) and key or "[" .. show.value(key, DEPTH_MAX) .. "]") .. " = "
    parts[index] = label .. show.value(rawget(value, key), depth + 1)
  end
  return "{ " .. table.concat(parts, ", ") .. " }"
end

---@param values table As `table.pack` gives them.
---@return string
function show.arguments(values)
  local parts = {}
  for index = 1, values.n do parts[index] = show.value(values[index], 1) end
  return "(" .. table.concat(parts, ", ") .. ")"
end

---@param names table<string, any>
---@return string
function show.keys(names)
  return table.concat(sorted_keys(names), ", ")
end

---A line for each of the first places where two values differ. Metatables are ignored.
---@param expected any
---@param actual any
---@return string[]
function show.differences(expected, actual)
  local lines, compared = {}, {}
  ---@param one any
  ---@param other any
  ---@param path string
  local function compare(one, other, path)
    if rawequal(one, other) or #lines > DIFFERENCES_MAX then return end
    if type(one) ~= "table" or type(other) ~= "table" then
      local line = string.format("%s: expected %s, got %s", path, show.value(one, 1), show.value(other, 1))
      return table.insert(lines, #lines == DIFFERENCES_MAX and "and more" or line)
    end
    compared[one] = compared[one] or {}
    if compared[one][other] then return end
    compared[one][other] = true
    for _, key in ipairs(sorted_keys(one, other)) do
      local left, right = rawget(one, key), rawget(other, key)
      if not rawequal(left, right) then
        compare(left, right, path .. (is_name(key) and "." .. key or "[" .. show.value(key, DEPTH_MAX) .. "]"))
      end
    end
  end
  compare(expected, actual, "value")
  return lines
end

---Whether no two items are equal, or with `deep` have the same contents.
---@param list table
---@param deep any
---@return boolean
function show.is_unique(list, deep)
  local seen = {}
  for _, item in pairs(list) do
    if seen[item] then return false end
    for other in pairs(deep == true and type(item) == "table" and seen or {}) do
      if #show.differences(other, item) == 0 then return false end
    end
    seen[item] = true
  end
  return true
end

---Source that gives a copy of the value.
---@param value any
---@param depth? integer
---@return string
function show.literal(value, depth)
  depth = (depth or 0) + 1
  if depth > 32 then error("it is nested too deeply", 0) end
  if type(value) ~= "table" then return string.format("%q", value) end
  local parts = {}
  for key, item in pairs(value) do
    table.insert(parts, string.format("[%s] = %s", show.literal(key, depth), show.literal(item, depth)))
  end
  return "{" .. table.concat(parts, ", ") .. "}"
end

return show
