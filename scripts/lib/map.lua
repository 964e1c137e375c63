-- What the designer has drawn on the map.

---@class village.map
local map = {}

---@param name string
---@return MapObject
function map.place(name)
  local place = world.objects({ class = "place", name = name })[1]
  return place or error(("the map has no place named '%s'"):format(name), 2)
end

---@param class string
---@return MapObject[]
function map.objects(class) return world.objects({ class = class }) end

---The names of the actors that the map places, and of those that its spawners make.
---@return string[]
function map.cast()
  local names = {}
  for _, object in ipairs(world.objects()) do
    if object.class == "spawner" then
      table.insert(names, object.properties.kind)
    elseif object.class ~= "place" and object.class ~= "zone" and object.name ~= "" then
      table.insert(names, object.name)
    end
  end
  return names
end

---A random point of a place, clear of its trees and walls.
---@param place MapObject
---@return number x
---@return number y
function map.spot(place)
  for _ = 1, 100 do
    local x = place.x + 0.5 + math.random() * (place.width - 1)
    local y = place.y + 0.5 + math.random() * (place.height - 1)
    if not world.blocked(x, y) then return x, y end
  end
  error(("there is no room to stand in '%s'"):format(place.name), 2)
end

---Walks the caller to somewhere in a place.
---@param place MapObject|string The place, or its name.
---@param speed? number
---@return boolean? arrived
function map.go_to(place, speed)
  local x, y = map.spot(type(place) == "string" and map.place(place) or place --[[@as MapObject]])
  return (body.move_to(x, y, speed))
end

return map
