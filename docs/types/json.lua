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

return json
