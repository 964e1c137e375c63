local Sleeper = {}

function Sleeper.run()
  while true do task.wait(3600) end
end

---@param number integer
---@return integer
function Sleeper.on_next(_, number) return number + 1 end

return Sleeper
