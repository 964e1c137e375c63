---@meta greenroom.scene

---@class greenroom.scene
local scene = {}

---Plays `scenes/<name>.scene`, and waits.
---@param name string
---@return number value The current value at its end.
function scene.play(name) end

---@param variable integer From 1 to 99.
---@return number
function scene.get(variable) end

---@param variable integer From 1 to 99.
---@param value number
function scene.set(variable, value) end

return scene
