local fsm = require("greenroom.fsm")
local tree = require("greenroom.tree")

local Cat = {}

local Mood = fsm.define("mood", { initial = "calm", states = { calm = {}, keen = {} } })

function Cat:is_hunting()
  return self.has_mouse
end

function Cat:chase()
  task.wait(3600)
end

local Day = tree.priority("day", {
  tree.guard(Cat.is_hunting, tree.sequence("hunt", { tree.named("chase", Cat.chase) })),
  tree.named("doze", tree.wait(7200)),
})

function Cat:init()
  self.has_mouse = false
  self.mood = Mood:start(self)
end

function Cat:run()
  tree.run(Day, self)
end

function Cat:on_mouse()
  self.has_mouse = true
  self.mood:go("keen")
end

function Cat:on_prowl(prey)
  local speed = 1.0
  body.move_to(1, 0)
  task.wait(60)
  return speed, prey
end

return Cat
