#!/usr/bin/env lua
local Till = {}

function Till:on_charge()
  return "charged"
end

return Till -- with no line end after it