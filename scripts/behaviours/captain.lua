-- The role system. Each guard on the map is a post, which outlives whoever holds it:
-- however a guard ends, a recruit takes over his name and his beat.
local map = require("map")

---@class Captain
---@field barracks MapObject
---@field posts table<ActorId, MapObject> By the guard who holds each.
local Captain = {}

function Captain:init()
  self.barracks = map.place("barracks")
  self.posts = {}
  for _, post in ipairs(map.objects("guard")) do
    self:appoint(assert(actor.find(post.name), "every guard on the map needs a name"), post)
  end
end

---@param guard ActorId
---@param post MapObject
function Captain:appoint(guard, post)
  self.posts[guard] = post
  actor.watch(guard)
end

---@param news Down
function Captain:on_down(news)
  local post = self.posts[news.id]
  self.posts[news.id] = nil
  body.say(("We have lost our %s. Who will take the post?"):format(post.name))
  world.set("last_fallen", post.name)

  task.wait(world.settings.guard.hiring_seconds)
  local x, y = map.spot(self.barracks)
  self:appoint(actor.spawn("guard", post.properties, { name = post.name, x = x, y = y }), post)
  body.say(("You are the new %s. To your post!"):format(post.name))
  metrics.count("guards_hired")
end

return Captain
