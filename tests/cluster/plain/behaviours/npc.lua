-- Keeps a list of each sort of thing that happens to it.
local Npc = {}

function Npc:init()
  self.notes, self.returned, self.downs, self.history, self.heard = {}, {}, {}, {}, {}
  events.subscribe("news", function(news) table.insert(self.heard, news) end)
end

function Npc:on_note(note)
  table.insert(self.notes, note)
end

function Npc:on_echo(payload)
  return payload, world.name
end

function Npc:on_ring_back(note, sender)
  actor.send(sender, "note", note)
end

function Npc:on_go(to)
  return actor.migrate(to)
end

function Npc:on_undelivered(mail)
  table.insert(self.returned, ("%s/%s/%s"):format(mail.to, mail.payload, mail.reason))
end

function Npc:on_down(down)
  table.insert(self.downs, ("%s/%s"):format(down.id, down.reason))
end

function Npc:on_connected()
  table.insert(self.history, "connected")
end

function Npc:on_disconnected(why)
  table.insert(self.history, why.reason)
end

return Npc
