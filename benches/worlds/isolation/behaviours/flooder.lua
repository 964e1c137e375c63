local Flooder = { restart = "never" }

function Flooder:run()
  while true do actor.send("victim", "greeting", { x = 1, y = 2 }) end
end

return Flooder
