local Npc = {}

function Npc:init()
  self.notes, self.stock = 0, {}
  for item = 1, 20 do self.stock["item " .. item] = { price = item, count = 3 } end
end

function Npc:on_note()
  self.notes = self.notes + 1
end

function Npc:on_count()
  return self.notes
end

function Npc:on_commute(moves)
  for _ = 1, moves do assert(actor.migrate(world.name == "west" and "east" or "west")) end
  return moves
end

return Npc
