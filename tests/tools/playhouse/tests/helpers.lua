local helpers = {}

function helpers.usher()
  local usher = actor.spawn("usher")
  assert.is_number(usher)
  return usher
end

return helpers
