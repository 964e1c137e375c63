-- Walks up and down, and lets those pass who know the password.

---@class Guard: Behaviour
---@field beat number How far he walks, in tiles.
local Guard = { body = { speed = 3 } }

---@param args { beat: number }
function Guard:init(args)
  self.beat = args.beat
end

function Guard:run()
  while true do
    body.move_to(self.beat, 0)
    body.move_to(0, 0)
    body.say("All's well.")
  end
end

---@param guess { word: string }
---@return boolean may_pass
function Guard:on_password(guess)
  local is_right = guess.word == world.settings.password
  body.say(is_right and "Pass, friend." or "Move along.")
  return is_right
end

return Guard
