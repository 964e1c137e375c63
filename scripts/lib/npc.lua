-- What all those with a body have in common.
local class = require("greenroom.class")
local vec = require("greenroom.vec")

---@class Npc: greenroom.Object
local Npc = class("Npc")

---@return greenroom.Vector
function Npc:position()
  local x, y = body.position()
  return vec(assert(x), assert(y))
end

---@param other Address
---@return greenroom.Vector? offset Nil if the other is gone, or has no body.
function Npc:offset_to(other)
  local x, y = world.position(other)
  return x and y and vec(x, y) - self:position()
end

---@param kind string
---@param reach number
---@return ActorId?
function Npc:nearest(kind, reach)
  local here = self:position()
  return world.nearby(here.x, here.y, reach, kind)[1]
end

return Npc
