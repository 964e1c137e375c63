local Walker = {}

function Walker:init() self.greetings = 0 end

function Walker:on_greeting() self.greetings = self.greetings + 1 end

function Walker:run()
  while true do
    task.wait(2 * math.random())
    local x, y = body.position()
    if body.move_to(x + math.random(-8, 8), y + math.random(-8, 8)) then actor.send("main", "walked") end
    x, y = body.position()
    local neighbour = world.nearby(x, y, 3, "walker")[2]
    if neighbour then actor.send(neighbour, "greeting", { x = x, y = y }) end
  end
end

return Walker
