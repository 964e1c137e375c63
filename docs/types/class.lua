---@meta greenroom.class

---What every class and object inherits. Declare a class as `---@class Dog: greenroom.Object`.
---@class greenroom.Object
---@field super any The parent of a class. Read it from the class, as in `Dog.super.init(self)`, and not from `self`.
local Object = {}

---Makes an object, and gives the arguments to its `init`. Calling the class does the same.
---@generic T
---@param self T
---@param ... any
---@return T
function Object:new(...) end

---@param Class table
---@return boolean is_a Whether its class is that one, or descends from it.
function Object:is_a(Class) end

---`class(name, Parent?)` makes a class. After a reload, the same file and name give the same class again.
---@class greenroom.class
---@overload fun(name: string, Parent?: table): any
local class = {}

---@param value any An object, a class, or anything else.
---@param Class table
---@return boolean
function class.is_a(value, Class) end

---@param value any
---@return any Class Nil unless the value is an object.
function class.of(value) end

---@param value any A class or an object.
---@return string?
function class.name(value) end

return class
