---@meta greenroom.game

---The functions that a game has registered, in a world that is embedded in its process.
---@class greenroom.game
---@field [string] fun(...: any): any ...
local game = {}

return game
