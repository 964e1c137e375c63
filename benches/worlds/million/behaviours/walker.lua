local Walker = {}

function Walker.run()
  while true do
    local x, y = body.position()
    body.move_to(x + math.random(-12, 12), y + math.random(-12, 12))
    task.wait(1 + 4 * math.random())
  end
end

return Walker
