local Model = {}

--- The last tick before the save.
local POSING_TICK = 9

function Model:init(args)
  local pose = require("poses")[args.pose][2]
  task.spawn(function()
    while world.tick() < POSING_TICK do task.wait() end
    local results = table.pack(pose())
    for index = 1, results.n do results[index] = tostring(results[index]) end
    world.set(args.name, table.concat(results, " "))
  end)
end

return Model
