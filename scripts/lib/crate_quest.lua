-- The wizard's quest: break his runaway crate, and bring him the splinters.
local quest = require("greenroom.quest")

---@param progress? greenroom.Progress
---@return string?
local function describe(progress)
  if not progress then return nil end
  if progress.complete then return "Done. The wizard is in your debt." end
  if progress.needed == 1 then return progress.text end
  return ("%s (%d of %d)"):format(progress.text, progress.count, progress.needed)
end

return quest.define("crate", {
  steps = {
    { name = "break", event = "crate_burst", text = "Break the crate in the meadow, to the east." },
    { name = "gather", event = "looted", text = "Pick up its splinters.", count = world.settings.quest.splinters },
    { name = "deliver", event = "delivered", text = "Take the splinters to the wizard." },
  },
  changed = function(_, player, progress)
    actor.send(player, "quest", { text = describe(progress) })
  end,
  reward = function(wizard, player)
    actor.send(player, "reward", { coins = world.settings.quest.reward })
    metrics.count("quests_total")
    wizard:perform("thanks")
  end,
})
