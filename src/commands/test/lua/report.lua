-- What the example's actor tells the command: printed lines that start with a NUL, and have tabs between their fields.
local report = {}

local print = print

---@param ... string|number|boolean
function report.send(...)
  local fields = { ... }
  for index, field in ipairs(fields) do
    fields[index] = string.gsub(tostring(field), "[%%\t\n]", { ["%"] = "%p", ["\t"] = "%t", ["\n"] = "%n" })
  end
  print("\0" .. table.concat(fields, "\t"))
end

---The frames of a traceback that are in the world's own files, innermost first.
---@param traceback string
---@return string[]
function report.frames(traceback)
  local frames = {}
  for frame in string.gmatch(traceback, "\n\t([^\n]+:%d+: in [^\n]+)") do
    if not string.find(frame, "^lib/_spec/") and not string.find(frame, "^greenroom/") then
      table.insert(frames, frame)
    end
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
  local text = string.gsub(tostring(problem), "^lib/_spec/[^:]+:%d+: ", "")
  local frames = report.frames(traceback)
  if not string.find(text, "^[^\n]-%.%a+:%d+: ") then
    text = (frames[1] and string.match(frames[1], "^(.-:%d+): in ") or fallback) .. ": " .. text
  end
  local place = frames[1] and string.match(frames[1], "^.-:%d+:") or ""
  if #frames < 2 and string.find(text, place, 1, true) == 1 then return text end
  return text .. "\nstack traceback:\n  " .. table.concat(frames, "\n  ")
end

return report
