-- Ticks once a second for those in earshot, and then hurts whoever has not run.

---@class Bomb
---@field explodes_at number In simulated seconds.
local Bomb = {}

function Bomb:init()
  local fuse = world.settings.bomb.fuse_seconds
  self.explodes_at = world.time() + fuse
  body.say("Tick, tock.")
  body.cue("fuse", { seconds = fuse })
end

function Bomb:run()
  local settings = world.settings.bomb
  local x, y = body.position()
  while world.time() < self.explodes_at do
    events.queue("ticking", { x = x, y = y, explodes_at = self.explodes_at }, { radius = settings.earshot })
    task.wait(math.min(1, self.explodes_at - world.time()))
  end

  body.say("BOOM!")
  body.cue("explosion", { seconds = settings.smoke_seconds })
  events.queue("hurt", { damage = settings.damage }, { radius = settings.blast_radius })
  metrics.count("explosions")
  -- A cue ends with its actor, so stay until this one has played.
  task.wait(settings.smoke_seconds)
  actor.stop()
end

return Bomb
