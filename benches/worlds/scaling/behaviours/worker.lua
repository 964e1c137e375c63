local Worker = {}

function Worker:run()
  self.born, self.turns, self.seed = world.tick(), 0, actor.id()
  while true do
    task.wait()
    self.turns, self.seed = self.turns + 1, (self.seed * 1103515245 + 12345) & 0x7fffffff
  end
end

---@param tick integer
---@return integer
function Worker:on_turns_since(tick) return self.turns - (tick - self.born) end

return Worker
