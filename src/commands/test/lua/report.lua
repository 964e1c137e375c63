-- What the example's actor tells the command: printed lines that start with a NUL, and have tabs between their fields.
local report = {}

local print = print

---@param ... string|number|boolean
function report.send(...)
  local fields = { ... }
  for index, field in ipairs(fields) do
    fields[index] = tostring(field):gsub("[%%\t\n]", { ["%"] = "%p", ["\t"] = "%t", ["\n"] = "%n" })
  end
  print("\0" .. table.concat(fields, "\t"))
end

---The frames of a traceback that are in the world's own files, innermost first.
---@param traceback string
---@return string[]
function report.frames(traceback)
  local frames = {}
  for frame in traceback:gmatch("\n\t([^\n]+:%d+: in [^\n]+)") do
    if not frame:find("^lib/_spec/") and not frame:find("^greenroom/") then table.insert(frames, frame) end
  end
  return frames
end

---An error as text that starts with a place in the world's own files, with the calls that led there.
---@param problem any
---@param traceback string
---@param fallback string The place, if the traceback has none.
---@return string
function report.explain(problem, traceback, fallback)
  if type(problem) == "table" and not getmetatable(problem) then problem = require("_spec.show").value(problem) end
  local text = tostring(problem):gsub("^lib/_spec/[^:]+:%d+: ", "")
  local frames = report.frames(traceback)
  if not text:find("^[^\n]-%.%a+:%d+: ") then
    text = (frames[1] and frames[1]:match("^(.-:%d+): in ") or fallback) .. ": " .. text
  end
  if #frames < 2 and text:find(frames[1] and frames[1]:match("^.-:%d+:") or "", 1, true) == 1 then return text end
  return text .. "\nstack traceback:\n  " .. table.concat(frames, "\n  ")
end

return report
