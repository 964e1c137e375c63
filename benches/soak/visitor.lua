-- A client's body in the village. It strolls, and hires a porter who soon leaves. The soak edits `version`.
local map = require("map")

local Visitor = { version = 0 }

function Visitor:init(args)
  self.is_porter = args and args.is_porter
  self.luggage = ("x"):rep(math.random(20000))
  events.subscribe("said", function() end)
end

function Visitor:run()
  if self.is_porter then
    task.wait(1)
    actor.stop()
  end
  while true do
    local x, y = body.position()
    actor.watch(actor.spawn("visitor", { is_porter = true }, { x = x, y = y }))
    body.say("Porter!")
    map.go_to(map.place("square"))
    task.wait(2)
  end
end

function Visitor:on_down() end

function Visitor:on_client_echo(payload)
  client.send("echo", payload)
  return payload
end

function Visitor:on_client_stumble()
  error("stumbled in tick " .. world.tick())
end

return Visitor
