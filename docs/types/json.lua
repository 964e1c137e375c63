---@meta greenroom.json

---@class greenroom.json
local json = {}

---JSON's `null`, where `nil` would leave a field out.
---@type userdata
json.null = nil

---Marks a table as a JSON array, so that it is `[]` when empty.
---@generic T: table
---@param list? T The default is a new table.
---@return T
function json.array(list) end

---Writes compact JSON, with keys in order. What JSON cannot hold raises, with the path to it.
---@param value any
---@return string
function json.encode(value) end

---Reads JSON. A mistake raises, with its line and column.
---@param text string
---@return any
function json.decode(text) end

return json
