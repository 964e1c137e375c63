---@meta greenroom.vec

---It stays a vector when it is sent, put on the blackboard or saved.
---@class greenroom.Vector: Point
---@field z? number Only in 3D.
---@operator add(Point): greenroom.Vector
---@operator sub(Point): greenroom.Vector
---@operator mul(number|Point): greenroom.Vector
---@operator div(number|Point): greenroom.Vector
---@operator unm: greenroom.Vector
local Vector = {}

---@return number x
---@return number y
---@return number? z It is not returned in 2D.
function Vector:unpack() end

---@return number
function Vector:length() end

---@param other Point
---@return number
function Vector:distance(other) end

---@param other Point
---@return number
function Vector:dot(other) end

---@param other Point
---@return any product A vector in 3D, and its `z` in 2D.
function Vector:cross(other) end

---@return greenroom.Vector direction Of length 1, unless this one is zero.
function Vector:normalized() end

---@param other Point
---@param fraction number 0 gives this vector, and 1 the other.
---@return greenroom.Vector
function Vector:lerp(other, fraction) end

---@return number radians From the x axis towards the y axis.
function Vector:angle() end

---@param angle number In radians, about the z axis.
---@return greenroom.Vector
function Vector:rotated(angle) end

---`vec(x, y, z?)` makes a vector.
---@class greenroom.vec
---@overload fun(x: number, y: number, z?: number): greenroom.Vector
local vec = {}

---@param x number
---@param y number
---@param z? number
---@return greenroom.Vector
function vec.new(x, y, z) end

---@param point Point Any table with `x`, `y` and perhaps `z`.
---@return greenroom.Vector
function vec.from(point) end

---@param angle number In radians.
---@param length? number The default is 1.
---@return greenroom.Vector
function vec.polar(angle, length) end

---@param value any
---@return boolean
function vec.is_vector(value) end

return vec
