local Walker = {}

function Walker:run()
  local x, y = body.position()
  while true do
    body.move_to(x + math.random(-20, 20), y + math.random(-20, 20))
    if math.random() < 0.02 then body.say("Here I am.") end
  end
end

return Walker
