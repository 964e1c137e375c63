-- 2D and 3D vectors. The engine knows their metatable, and gives it to each one that arrives.
--
-- It requires nothing, since the engine also runs it for an actor that uses a vector without having asked for it.
local host = ... --[[@as Host]]

---@class Vector
---@field x number
---@field y number
---@field z? number
local Vector = {}

local metatable = host.vector_metatable()

---@param x number
---@param y number
---@param z? number
---@return Vector
local function make(x, y, z)
  return setmetatable(z and { x = x, y = y, z = z } or { x = x, y = y }, metatable)
end

---@param value any
---@return boolean
local function is_vector(value)
  return getmetatable(value) == metatable
end

---A plain table with numbers for `x` and `y` will do wherever a vector is read.
---@param value any
---@return boolean
local function is_point(value)
  return type(value) == "table" and type(value.x) == "number" and type(value.y) == "number"
    and (value.z == nil or type(value.z) == "number")
end

---@param value any
---@return string
local function describe(value)
  return is_point(value) and (value.z and "a 3D vector" or "a 2D vector") or value == nil and "nil"
    or "a " .. type(value)
end

---@param verb string
---@param a any
---@param b any
local function check_pair(verb, a, b)
  if not (is_point(a) and is_point(b) and not a.z == not b.z) then
    host.raise(("cannot %s %s and %s"):format(verb, describe(a), describe(b)))
  end
end

---@param name string
---@param place integer
---@param value any
local function check_number(name, place, value)
  if type(value) ~= "number" then
    host.raise(("bad argument #%d to '%s' (number expected, got %s)"):format(place, name, type(value)))
  end
end

---@param name string
---@param value any
local function check_self(name, value)
  if not is_point(value) then host.raise(("'%s' is a method of a vector: call it with a colon"):format(name)) end
end

metatable.__index, metatable.__name = Vector, "vector"

function metatable.__add(a, b)
  check_pair("add", a, b)
  return make(a.x + b.x, a.y + b.y, a.z and a.z + b.z)
end

function metatable.__sub(a, b)
  check_pair("subtract", a, b)
  return make(a.x - b.x, a.y - b.y, a.z and a.z - b.z)
end

function metatable.__mul(a, b)
  if type(a) == "number" then a, b = b, a end
  if type(b) == "number" then return make(a.x * b, a.y * b, a.z and a.z * b) end
  check_pair("multiply", a, b)
  return make(a.x * b.x, a.y * b.y, a.z and a.z * b.z)
end

function metatable.__div(a, b)
  if type(b) == "number" then return make(a.x / b, a.y / b, a.z and a.z / b) end
  check_pair("divide", a, b)
  return make(a.x / b.x, a.y / b.y, a.z and a.z / b.z)
end

function metatable.__unm(a)
  return make(-a.x, -a.y, a.z and -a.z)
end

function metatable.__eq(a, b)
  return is_vector(a) and is_vector(b) and a.x == b.x and a.y == b.y and a.z == b.z
end

function metatable.__tostring(a)
  return a.z and ("(%s, %s, %s)"):format(a.x, a.y, a.z) or ("(%s, %s)"):format(a.x, a.y)
end

---@return number x
---@return number y
---@return number? z
function Vector:unpack()
  check_self("unpack", self)
  if self.z then return self.x, self.y, self.z end
  return self.x, self.y
end

---@param other Vector
---@return number
function Vector:dot(other)
  check_pair("take the dot product of", self, other)
  return self.x * other.x + self.y * other.y + (self.z and self.z * other.z or 0)
end

---@param other Vector
---@return Vector|number
function Vector:cross(other)
  check_pair("take the cross product of", self, other)
  local z = self.x * other.y - self.y * other.x
  if not self.z then return z end
  return make(self.y * other.z - self.z * other.y, self.z * other.x - self.x * other.z, z)
end

---@return number
function Vector:length()
  check_self("length", self)
  -- In floats, since the square of a large integer would wrap round.
  return math.sqrt(self.x ^ 2 + self.y ^ 2 + (self.z or 0) ^ 2)
end

---@param other Vector
---@return number
function Vector:distance(other)
  check_pair("measure between", self, other)
  return metatable.__sub(self, other):length()
end

---@return Vector
function Vector:normalized()
  check_self("normalized", self)
  local length = Vector.length(self)
  return metatable.__div(self, length > 0 and length or 1)
end

---@param other Vector
---@param fraction number
---@return Vector
function Vector:lerp(other, fraction)
  check_pair("interpolate between", self, other)
  check_number("lerp", 2, fraction)
  return metatable.__mul(self, 1 - fraction) + metatable.__mul(other, fraction)
end

---@return number
function Vector:angle()
  check_self("angle", self)
  return math.atan(self.y, self.x)
end

---@param angle number
---@return Vector
function Vector:rotated(angle)
  check_self("rotated", self)
  check_number("rotated", 1, angle)
  local cosine, sine = math.cos(angle), math.sin(angle)
  return make(self.x * cosine - self.y * sine, self.x * sine + self.y * cosine, self.z)
end

local vec = { is_vector = is_vector }

---@param x number
---@param y number
---@param z? number
---@return Vector
function vec.new(x, y, z)
  check_number("vec", 1, x)
  check_number("vec", 2, y)
  if z ~= nil then check_number("vec", 3, z) end
  return make(x, y, z)
end

---@param point any
---@return Vector
function vec.from(point)
  if not is_point(point) then
    host.raise(("bad argument #1 to 'from' (a table with numbers for x and y expected, got %s)"):format(type(point)))
  end
  return make(point.x, point.y, point.z)
end

---@param angle number
---@param length? number
---@return Vector
function vec.polar(angle, length)
  length = length or 1
  check_number("polar", 1, angle)
  check_number("polar", 2, length)
  return make(math.cos(angle) * length, math.sin(angle) * length)
end

local new = vec.new
for _, functions in ipairs({ vec, Vector }) do
  for name, fn in pairs(functions) do functions[name] = host.entry(fn) end
end
return setmetatable(vec, { __call = host.entry(function(_, x, y, z) return new(x, y, z) end) })
