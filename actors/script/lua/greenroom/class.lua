-- Classes. A reload empties each class and fills it again, so its objects get the new methods.
--
-- A class's metatable is its `Blueprint`. Its `__` fields are kept apart from it, in `operators`, so that every
-- assignment of one is seen and reaches the objects of its descendants.
local host = ... --[[@as Host]]
local check = require("greenroom.internal.check")
local live = require("greenroom.internal.live")

---@class Blueprint
---@field class_name string
---@field parent? table
---@field children table[]
---@field operators table<string, any> The class's own. It inherits from the parent.
---@field of_objects table Their metatable.

---@param value any
---@return Blueprint?
local function blueprint_of(value)
  local blueprint = getmetatable(value)
  return type(blueprint) == "table" and rawget(blueprint, "of_objects") and blueprint or nil
end

---@param Class table
---@return Blueprint
local function blueprint(Class)
  return getmetatable(Class)
end

local class = {}

---@param value any
---@return table? Class
function class.of(value)
  local metatable = getmetatable(value)
  if type(metatable) ~= "table" or blueprint_of(value) then return nil end
  -- An actor's `self` has a metatable of the engine's, whose `__index` is the behaviour.
  local Class = rawget(metatable, "__class") or rawget(metatable, "__index")
  return blueprint_of(Class) and Class or nil
end

---@param value any
---@param Ancestor table
---@return boolean
function class.is_a(value, Ancestor)
  if not blueprint_of(Ancestor) then check.bad_argument("is_a", 2, "class expected, got " .. type(Ancestor)) end
  local Class = blueprint_of(value) and value or class.of(value)
  while Class and not rawequal(Class, Ancestor) do Class = blueprint(Class).parent end
  return Class ~= nil
end

---@param value any A class or an object.
---@return string?
function class.name(value)
  local found = blueprint_of(value) or blueprint_of(class.of(value))
  return found and found.class_name
end

---What every class inherits.
local Root = { is_a = host.entry(class.is_a), init = function() end }

---@param Class table
---@param ... any
---@return table
function Root.new(Class, ...)
  if not blueprint_of(Class) then check.fail("'new' is a method of a class: call it with a colon") end
  local object = setmetatable({}, blueprint(Class).of_objects)
  Class.init(object, ...)
  return object
end

---Gives the objects of a class and of its descendants the operators that they have or inherit.
---@param Class table
local function spread_operators(Class)
  local metatable = blueprint(Class).of_objects
  for key in pairs(metatable) do metatable[key] = nil end
  local Ancestor = Class --[[@as table?]]
  while Ancestor do
    for key in pairs(blueprint(Ancestor).operators) do metatable[key] = Class[key] end
    Ancestor = blueprint(Ancestor).parent
  end

  local fallback = metatable.__index
  metatable.__class, metatable.__name = Class, metatable.__name or blueprint(Class).class_name
  metatable.__index = (not fallback or rawequal(fallback, Class)) and Class or function(object, key)
    local inherited = Class[key]
    if inherited ~= nil then return inherited end
    if type(fallback) == "function" then return fallback(object, key) end
    return fallback[key]
  end
  for _, Child in ipairs(blueprint(Class).children) do spread_operators(Child) end
end

---@param Class table
---@param key any
---@param value any
local function assign(Class, key, value)
  if type(key) == "string" and key:sub(1, 2) == "__" then
    blueprint(Class).operators[key] = value
    spread_operators(Class)
  else
    rawset(Class, key, value)
  end
end

---@param Class table
---@return string
local function describe(Class)
  return "class " .. blueprint(Class).class_name
end

---@param name string
---@param Parent? table
---@return table
local function define(_, name, Parent)
  check.argument("class", 1, name, "string")
  if Parent ~= nil and not blueprint_of(Parent) then
    check.bad_argument("class", 2, "class expected, got " .. type(Parent))
  end

  local Class, is_renewed = live.definition("class", name)
  local earlier = is_renewed and blueprint(Class) or { children = {}, of_objects = {} }
  if is_renewed and Parent and class.is_a(Parent, Class) then check.fail("class '%s' inherits from itself", name) end
  if earlier.parent then live.remove(blueprint(earlier.parent).children, Class) end
  if Parent then table.insert(blueprint(Parent).children, Class) end

  for key in next, Class do Class[key] = nil end
  rawset(Class, "super", Parent)
  local operators = setmetatable({}, { __index = Parent or Root })
  setmetatable(Class, {
    class_name = name, parent = Parent, operators = operators,
    children = earlier.children, of_objects = earlier.of_objects,
    __index = operators, __newindex = assign, __call = Root.new, __tostring = describe,
  })
  spread_operators(Class)
  return Class
end

check.export(class)
return setmetatable(class, { __call = host.entry(define) })
