local Walker = {}

function Walker:init(side) self.side = side end

function Walker:run()
  while true do body.move_to(self.side * math.random(), self.side * math.random()) end
end

function Walker:on_client_echo(payload) return payload end

return Walker
