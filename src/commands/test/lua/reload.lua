-- `spec.reload`. The command does the reload between two ticks, and answers with a message: see ../reload.rs.
local host = require("_spec.host")
local report = require("_spec.report")
local show = require("_spec.show")

local is_asking = false

---@param ... string
---@return any
local function ask(...)
  if is_asking then error("spec.reload is under way in another task", 0) end
  is_asking = true
  local _ <close> = setmetatable({}, { __close = function() is_asking = false end })
  report.send("request", host.actor.id(), ...)
  local answer = host.actor.receive("_spec_answer")
  return answer.result or error(answer.problem, 0)
end

---@param path string
---@param change FileChange
---@return string
local function encode(path, change)
  if type(change) == "boolean" then return change and "restore" or "remove" end
  local text = change
  if type(change) == "function" then
    local before = ask("read", path)
    text = change(before)
    if text == before then error(string.format("the function for %s has not changed its text", path), 0) end
  end
  if type(text) ~= "string" then error(string.format("%s needs its new text, not %s", path, show.value(text)), 0) end
  return "=" .. text
end

---@param files? table<string, FileChange>
return function(files)
  if files ~= nil and type(files) ~= "table" then
    error("spec.reload needs a table from paths to their new text, not " .. show.value(files), 0)
  end
  local fields = {}
  for path, change in pairs(files or {}) do
    table.insert(fields, tostring(path))
    table.insert(fields, encode(tostring(path), change))
  end
  ask("reload", table.unpack(fields))
end
