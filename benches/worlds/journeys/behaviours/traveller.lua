local Traveller = {}

function Traveller:init(journey) self.journey = journey end

function Traveller:run()
  local from_x, from_y, to_x, to_y = table.unpack(self.journey)
  task.wait((world.settings.start - world.tick() - 0.5) / 20)
  if world.settings.walks then
    actor.send("main", "served", body.move_to(to_x + 0.5, to_y + 0.5, 1e6))
  else
    actor.send("main", "served", world.find_path(from_x + 0.5, from_y + 0.5, to_x + 0.5, to_y + 0.5) ~= nil)
  end
end

return Traveller
