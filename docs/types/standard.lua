---@meta

-- The standard functions that the engine replaces.

---Writes a line to standard output, in an order that does not depend on threads.
---@param ... any
function print(...) end

---Writes a warning to the service's log.
---@param message string
---@param ... string
function warn(message, ...) end

---Loads `lib/<name>.lua` or `lib/<name>/init.lua`, once for each actor.
---@param name string
---@return unknown module
function require(name) end

---Draws from the actor's own stream.
---@param m integer
---@param n integer
---@return integer
---@overload fun(): number
---@overload fun(m: integer): integer
function math.random(m, n) end

---Starts the actor's stream afresh. A seed gives the same stream in any actor.
---@param x? number
---@param y? integer
---@return integer x
---@return integer y
function math.randomseed(x, y) end
