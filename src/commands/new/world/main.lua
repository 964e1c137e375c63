-- The director: the first actor. It spawns the cast, and prints what they say.

---@class Main: Behaviour
local Main = {}

function Main:init()
  events.subscribe("said")
  actor.spawn("guard", { beat = 6 }, { name = "sentry", x = 0, y = 0 })
end

---@param speech Said
function Main:on_said(speech)
  print(("%5.1f s  %s"):format(world.time(), speech.text))
end

return Main
