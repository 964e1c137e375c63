-- Walks a few tiles, and rests for some seconds.
local Stroller = {}

function Stroller.run()
  local x, y = body.position()
  while true do
    task.wait(5 + math.random() * 10)
    body.move_to(x + math.random(-3, 3), y + math.random(-3, 3))
  end
end

return Stroller
