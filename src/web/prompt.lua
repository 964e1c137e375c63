-- Runs the typed code in the actor, for the web console and for `greenroom console`. Values become text here, as JSON
-- cannot carry all of them. It returns the lines to show, their number, the code's error, how many of the lines were
-- printed, and whether the code is unfinished.
local self, code, is_for_web = ...

local LINE_BYTES_MAX, TEXT_BYTES_MAX, DEPTH_MAX = 2000, 200000, 6
local LINES_MAX, ENTRIES_MAX, WIDTH, SEPARATOR, CHUNK_NAME = 400, 100, 100, "\t", "=console"
if is_for_web then LINES_MAX, ENTRIES_MAX, WIDTH, SEPARATOR, CHUNK_NAME = 2000, 1000, 76, ", ", "=eval" end

---@type string[]
local lines = {}
local bytes, is_full = 0, false

---@param text string
---@return string
local function as_utf8(text)
  if utf8.len(text) then return text end
  return (text:gsub("[\128-\255]", function(byte) return "\\" .. byte:byte() end))
end

---@param text string
local function add(text)
  for line in (text .. "\n"):gmatch("(.-)\n") do
    if is_full then return end
    if #line > LINE_BYTES_MAX then
      local cut = line:sub(1, LINE_BYTES_MAX):gsub("[\192-\255][\128-\191]*$", "")
      line = ("%s... (%d bytes)"):format(cut, #line)
    end
    bytes = bytes + #line
    is_full = #lines == LINES_MAX or bytes > TEXT_BYTES_MAX
    lines[#lines + 1] = is_full and "... and more lines" or as_utf8(line)
  end
end

---@param one any
---@param other any
---@return boolean
local function is_before(one, other)
  if type(one) ~= type(other) then return type(one) < type(other) end
  return (type(one) == "number" or type(one) == "string") and one < other
end

local values_left = 2000

---@param value any
---@param indent string
---@param ancestors table<table, true?>
---@return string
local function show(value, indent, ancestors)
  values_left = values_left - 1
  if type(value) == "string" then
    local quoted = ("%q"):format(value:sub(1, LINE_BYTES_MAX // 2)):gsub("\\\n", "\\n")
    return #value > LINE_BYTES_MAX // 2 and ("%s... (%d bytes)"):format(quoted, #value) or quoted
  end
  local metatable = getmetatable(value)
  if type(value) ~= "table" or type(metatable) == "table" and rawget(metatable, "__tostring") then
    return tostring(value)
  end
  if ancestors[value] then return "<cycle>" end
  if #indent >= 2 * DEPTH_MAX or values_left <= 0 then return "{...}" end

  local keys, parts, inner, count = {}, {}, indent .. "  ", 0
  for key in next, value do
    count = count + 1
    if count <= ENTRIES_MAX then keys[count] = key end
  end
  table.sort(keys, is_before)
  ancestors[value] = true
  for index, key in ipairs(keys) do
    local is_name = type(key) == "string" and key:find("^[%a_][%w_]*$")
    local label = key == index and "" or (is_name and key or "[" .. show(key, inner, ancestors) .. "]") .. " = "
    parts[index] = label .. show(rawget(value, key), inner, ancestors)
  end
  ancestors[value] = nil
  if count > #keys then table.insert(parts, ("... %d more"):format(count - #keys)) end
  local flat = table.concat(parts, ", ")
  if #indent + #flat <= WIDTH then return flat == "" and "{}" or "{ " .. flat .. " }" end
  return "{\n" .. inner .. table.concat(parts, ",\n" .. inner) .. ",\n" .. indent .. "}"
end

local is_over, entry, real_print = false, coroutine.running(), print

---@param ... any
local function add_printed(...)
  local texts = table.pack(...)
  for index = 1, texts.n do texts[index] = tostring(texts[index]) end
  add(table.concat(texts, "\t"))
end

---What the typed code prints comes here, until it has returned.
---@param ... any
local function capture(...)
  if is_over then return real_print(...) end
  add_printed(...)
end

---What the world's scripts print is also shown, if the typed code has called them.
---@param ... any
local function overhear(...)
  if not is_over and coroutine.status(entry) ~= "suspended" then add_printed(...) end
  return real_print(...)
end

---@param chunk function
---@return table results As `pcall` gives them.
local function run(chunk)
  _G.print = overhear -- luacheck: ignore
  local _ <close> = setmetatable({}, {
    __close = function()
      is_over = true
      if print == overhear then _G.print = real_print end -- luacheck: ignore
    end,
  })
  return table.pack(pcall(chunk, self, capture))
end

local start = "local self, print = ... ;"
local chunk, as_expression = load(start .. "return " .. code, CHUNK_NAME)
if not chunk then
  local as_statements
  chunk, as_statements = load(start .. code, CHUNK_NAME)
  if not chunk then
    local is_unfinished = (as_expression .. "\0" .. as_statements .. "\0"):find("near <eof>\0", 1, true) ~= nil
    return "", 0, as_utf8(tostring(as_statements):sub(1, LINE_BYTES_MAX)), 0, is_unfinished
  end
end
local results = run(chunk)
local printed = #lines
if not results[1] then
  local text = type(results[2]) == "string" and results[2] or show(results[2], "", {})
  return table.concat(lines, "\n"), #lines, as_utf8(text:sub(1, LINE_BYTES_MAX)), printed
end
for index = 2, results.n do results[index] = show(results[index], "", {}) end
-- The results have their own allowance, so that much printing does not hide them.
bytes, is_full, LINES_MAX = 0, false, LINES_MAX + #lines
if results.n > 1 then add(table.concat(results, SEPARATOR, 2, results.n)) end
return table.concat(lines, "\n"), #lines, false, printed
