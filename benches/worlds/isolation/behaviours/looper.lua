local Looper = { restart = "never" }

function Looper:run()
  local turns = 0
  while true do turns = turns + 1 end
end

return Looper
