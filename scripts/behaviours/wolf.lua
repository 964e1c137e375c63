-- One of a pack that raids the pasture. The wolves worry the sheep, turn on any guard, and run when they are beaten.
local map = require("map")

---@class Wolf
local Wolf = { body = { speed = 4, avoid = true, sight = { radius = 8, kinds = { "guard", "sheep" } } } }

---@param args? { is_young?: boolean } The young leave the growling to their leader.
function Wolf:init(args) self.is_young = args and args.is_young end

function Wolf:run()
  while true do
    local settings = world.settings.wolf
    self.next_raid, self.courage = self.next_raid or settings.first_raid_seconds, 0
    map.go_to("den", settings.fleeing_speed)
    task.wait(self.next_raid - world.time())
    self.next_raid, self.courage = self.next_raid + settings.rest_seconds, settings.courage
    task.race(function() self:raid() end, function() actor.receive("beaten", settings.patience_seconds) end)
    if self.courage <= 0 then body.say("Yelp!") end
  end
end

function Wolf:raid()
  map.go_to("pasture")
  if not self.is_young then
    local x, y = body.position()
    body.say("Grrr.")
    events.queue("growl", { x = x, y = y }, { radius = world.settings.wolf.earshot })
  end
  while true do
    local prey = world.visible({ kind = "guard" })[1] or world.visible()[1] or actor.receive("seen").actor
    if body.follow(prey, { within = 2.5, lose = 10 }) then
      actor.watch(prey)
      resource.define("bite " .. prey, world.settings.wolf.attack_slots)
      local slot <close> = resource.acquire("bite " .. prey, { timeout = 1 })
      if slot and body.follow(prey, { lose = 10 }) then
        actor.send(prey, "hurt", { damage = math.random(0, world.settings.wolf.bite) })
        task.wait(1)
      end
    end
  end
end

function Wolf:on_down(prey) resource.remove("bite " .. prey.id) end

---@return boolean fights_on
function Wolf:on_strike()
  self.courage = self.courage - 1
  if self.courage == 0 then actor.send(actor.id(), "beaten") end
  return self.courage > 0
end

return Wolf
