-- Does things at random to other actors, and prints a ledger of them for random_worlds.rs to audit.
-- A line is: what happened, the actor that began it, the actor at the other end, a serial number, a detail.
local plan = world.settings
local Busybody = {}
local deeds = {}

local function pick(list) return list[math.random(#list)] end

function Busybody:init(args)
  self.peers, self.generation, self.is_immortal = args.peers, args.generation, args.is_immortal
  self.deeds_left, self.serial, self.watched = 24 >> self.generation, 0, {}
  print("born", actor.id(), 0, 0)
  if self.is_immortal or plan.mortals_listen then events.subscribe("news") end
end

function Busybody:stop() print("ended", actor.id(), 0, 0) end

function Busybody:act()
  if self.deeds_left == 0 or world.tick() >= plan.busy_ticks then return end
  self.deeds_left = self.deeds_left - 1
  deeds[pick(plan.deeds)](self, pick(self.peers))
end

function Busybody:run()
  while world.tick() < plan.busy_ticks do
    self:act()
    task.wait(math.random() * 0.4)
  end
end

---Gives a message's name and payload.
function Busybody:write(verb, to)
  self.serial = self.serial + 1
  print(verb, actor.id(), to, self.serial)
  return math.random(20) == 1 and "gibberish" or "letter", { serial = self.serial }
end

function deeds:send(to)
  for _ = 1, math.random(4) do actor.send(to, self:write("sent", to)) end
end

function deeds:call(to)
  local name, payload = self:write("called", to)
  local echo, code, detail = actor.call(to, name, payload, { timeout = math.random() * 0.6, hold = math.random(4) > 1 })
  assert(echo == nil or echo == payload.serial, "the reply belongs to another call")
  print("answered", actor.id(), to, payload.serial, echo and "reply" or detail or code)
end

function deeds:spawn()
  if self.generation == 2 then return end
  local args = { peers = self.peers, generation = self.generation + 1 }
  local name = math.random(3) == 1 and "child" .. world.tick() or nil
  if name and actor.find(name) then name = nil end
  -- A pause just here lets another actor take the name after all.
  local spawned, id = pcall(actor.spawn, "busybody", args, { name = name })
  if spawned then self.peers[#self.peers + 1] = id end
end

function deeds:stop(to)
  if to == actor.id() and not self.is_immortal then actor.stop() end
  if to > 1 + plan.immortals then actor.stop(to) end
end

function deeds:watch(to)
  -- While the director is paused, some of the founders' ids are not in use yet.
  if self.watched[to] or not world.get("founded") then return end
  self.watched[to] = true
  print("watched", actor.id(), to, 0)
  actor.watch(to)
end

function deeds:announce()
  self.serial = self.serial + 1
  print("announced", actor.id(), 0, self.serial)
  pick({ events.queue, events.trigger })("news", self.serial)
end

function Busybody:on_letter(letter, sender)
  print("handled", sender, actor.id(), letter.serial)
  self.peers[#self.peers + 1] = sender
  if math.random(2) == 1 then self:act() end
  if math.random(6) == 1 then task.wait(math.random() * 0.5) end
  return letter.serial
end

function Busybody:on_news(serial, sender)
  print("heard", sender, actor.id(), serial)
end

function Busybody:on_undelivered(letter)
  print("returned", actor.id(), letter.to, letter.payload.serial, letter.reason)
end

function Busybody:on_down(news)
  print("down", actor.id(), news.id, 0, news.reason)
end

return Busybody
